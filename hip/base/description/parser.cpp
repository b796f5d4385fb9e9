// From an expression's text to a program's steps. The text is the library's own, never a user's.
#include <charconv>
#include <memory>

#include "base/description/program.h"
#include "base/error.h"

namespace isobit {
namespace {

using Op = Program::Op;

// Not std::isalnum, which depends on the locale.
bool is_word_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

// One function for each level of precedence, the loosest first.
// NOLINTBEGIN(misc-no-recursion)
class Parser {
 public:
  Parser(Program& program, std::string_view text, const Program::Scope& scope)
      : program_(program), text_(text), rest_(text), scope_(scope) {}

  std::vector<Slot> list() {
    take("*");  // It marks a dimension for bindings, and has no effect on the value.
    std::vector<Slot> slots{conditional()};
    while (take(",")) slots.push_back(conditional());
    if (!rest_.empty()) unexpected();
    return slots;
  }

 private:
  Slot conditional() {
    const Slot value = disjunction();
    if (!take("if")) return value;
    const Slot condition = disjunction();
    expect("else");
    return program_.step(Op::kSelect, condition, value, conditional());
  }

  Slot disjunction() {
    const Slot a = conjunction();
    return take("or") ? program_.step(Op::kSelect, a, a, disjunction()) : a;
  }

  Slot conjunction() {
    const Slot a = negation();
    return take("and") ? program_.both(a, conjunction()) : a;
  }

  Slot negation() { return take("not") ? program_.step(Op::kEqual, negation()) : comparison(); }

  Slot comparison() {
    const Slot a = sum();
    if (take("==")) return program_.step(Op::kEqual, a, sum());
    if (take("!=")) return program_.step(Op::kUnequal, a, sum());
    if (take("<=")) return program_.step(Op::kAtMost, a, sum());
    if (take(">=")) return program_.step(Op::kAtMost, sum(), a);
    if (take("<")) return program_.step(Op::kLess, a, sum());
    return take(">") ? program_.step(Op::kLess, sum(), a) : a;
  }

  Slot sum() {
    for (Slot a = product();;) {
      const bool adds = take("+");
      if (!adds && !take("-")) return a;
      a = program_.step(adds ? Op::kAdd : Op::kSubtract, a, product());
    }
  }

  Slot product() {
    for (Slot a = atom();;) {
      Op op = Op::kMultiply;
      if (take("//")) {
        op = Op::kDivide;
      } else if (take("%")) {
        op = Op::kRemainder;
      } else if (!take("*")) {
        return a;
      }
      a = program_.step(op, a, atom());
    }
  }

  Slot atom() {
    if (take("-")) return program_.step(Op::kSubtract, Program::kZero, atom());
    if (take("min(")) return arguments(Op::kMin);
    if (take("max(")) return arguments(Op::kMax);
    if (take("ceil_div(")) return arguments(Op::kCeilDiv);
    if (take("(")) {
      const Slot value = conditional();
      expect(")");
      return value;
    }
    if (take("'")) {
      const Slot value = program_.constant(scope_.choice(name_, word()));
      expect("'");
      return value;
    }
    const std::string_view text = word();
    int64_t number = 0;
    const char* end = std::to_address(text.end());
    if (std::from_chars(&text.front(), end, number).ptr == end) return program_.constant(number);
    name_ = text;
    return scope_.name(text);
  }

  Slot arguments(Op op) {
    const Slot a = conditional();
    expect(",");
    const Slot b = conditional();
    expect(")");
    return program_.step(op, a, b);
  }

  std::string_view word() {
    size_t size = 0;
    while (size < rest_.size() && is_word_letter(rest_[size])) ++size;
    if (size == 0) unexpected();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    const std::string_view after = rest_.substr(token.size());
    if (is_word_letter(token.back()) && !after.empty() && is_word_letter(after[0])) return false;
    rest_ = after;
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) unexpected();
  }

  [[noreturn]] void unexpected() const {
    fail(ISOBIT_INTERNAL_ERROR, "the expression '", text_, "' cannot be read at '", rest_, "'");
  }

  Program& program_;
  std::string_view text_;
  std::string_view rest_;
  const Program::Scope& scope_;
  std::string_view name_;  // The latest.
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<Slot> Program::compile(std::string_view text, const Scope& scope) {
  return Parser(*this, text, scope).list();
}

}  // namespace isobit
