#include "interpreter/statement.h"

#include <charconv>
#include <cstdlib>
#include <string>

namespace isobit::interpreter {
namespace {

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view word = text.substr(0, text.find(end));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

bool unwrap(std::string_view& text, std::string_view open, std::string_view close) {
  return text.ends_with(close) && take_prefix(text, open) && take_suffix(text, close);
}

bool is_number(std::string_view text) {
  take_prefix(text, "-");
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

// LLVM prints inline constants in decimal, and a literal's 32 bits in hexadecimal.
u64 constant_bits(std::string_view text, Type type) {
  if (text.find('.') != std::string_view::npos) {
    const double value = std::strtod(std::string(text).c_str(), nullptr);
    if (type == Type::kF16) return bits_of(static_cast<f16>(value));
    return is_wide(type) ? bits_of(value) : bits_of(static_cast<float>(value));
  }
  const u64 value = parse_integer(text);
  if (!text.starts_with("0x") || value >> 32 != 0) return value;
  if (type == Type::kF64) return value << 32;
  return type == Type::kI64 ? static_cast<i32>(value) : value;
}

bool parse_register(std::string_view text, Operand& operand) {
  using enum Operand::File;
  struct Name {
    std::string_view text;
    Operand::File file;
    int index;
    int count = 1;
  };
  constexpr Name kNamed[] = {{"vcc", kScalar, kVcc, 2},     {"exec", kScalar, kExec, 2},
                             {"vcc_lo", kScalar, kVcc},     {"exec_lo", kScalar, kExec},
                             {"vcc_hi", kScalar, kVcc + 1}, {"exec_hi", kScalar, kExec + 1},
                             {"m0", kScalar, kM0}};
  constexpr Name kFiles[] = {{"s", kScalar, 0},
                             {"ttmp", kScalar, kTtmp},
                             {"v", kVector, 0},
                             {"a", kVector, kFirstAccumulator}};
  const auto found = [&](const Name& name, i64 first, i64 count) {
    operand.file = name.file;
    operand.index = name.index + static_cast<int>(first);
    operand.count = static_cast<int>(count);
    return true;
  };
  for (const Name& name : kNamed) {
    if (text == name.text) return found(name, 0, name.count);
  }
  for (const Name& name : kFiles) {
    std::string_view rest = text;
    if (!take_prefix(rest, name.text)) continue;
    if (is_number(rest)) return found(name, parse_integer(rest), 1);
    if (!unwrap(rest, "[", "]")) continue;
    const i64 first = parse_integer(take_until(rest, ':'));
    return found(name, first, parse_integer(rest) - first + 1);
  }
  return false;
}

}  // namespace

bool is_one_of(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (take_until(list, ' ') == word) return true;
  }
  return false;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

i64 parse_integer(std::string_view text) {
  std::string_view digits = text;
  const bool negative = take_prefix(digits, "-");
  const int base = take_prefix(digits, "0x") ? 16 : 10;
  u64 value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) fail("unknown operand ", text);
  return static_cast<i64>(negative ? -value : value);
}

u32 parse_list(std::string_view text, int width) {
  unwrap(text, "[", "]");
  u32 fields = 0;
  for (int at = 0; !text.empty(); at += width) fields |= parse_integer(take_until(text, ',')) << at;
  return fields;
}

Operand parse_operand(std::string_view text, Type type) {
  Operand operand;
  operand.negated = unwrap(text, "neg(", ")") || (!is_number(text) && take_prefix(text, "-"));
  operand.absolute = unwrap(text, "|", "|");
  operand.sign_extended = unwrap(text, "sext(", ")");
  unwrap(text, "lit(", ")");
  operand.high_half = !take_suffix(text, ".l") && take_suffix(text, ".h");
  if (text == "src_shared_base" && is_wide(type)) {
    operand.value = kSharedBase;
  } else if (text != "null" && !parse_register(text, operand)) {
    operand.value = constant_bits(text, type);
  }
  return operand;
}

Statement::Statement(std::string_view text, Generation target)
    : generation(target), name(take_until(text, ' ')) {
  for (const std::string_view encoding : {"_dpp", "_sdwa", "_e32", "_e64"}) {
    take_suffix(name, encoding);
  }
  for (bool is_operand = true; !text.empty();) {
    std::string_view word = take_until(text, ' ');
    const bool more = take_suffix(word, ",");
    (is_operand ? operands : modifiers_).push_back(word);
    is_operand = more;
  }
}

void Statement::expect_operands(size_t count) const {
  if (operands.size() != count) fail("unknown form of ", name);
}

Operand Statement::uniform(size_t position, Type type) const {
  const Operand operand = parse_operand(operands.at(position), type);
  if (operand.file == Operand::File::kVector || operand.negated || operand.absolute) {
    fail("unknown operand ", operands[position]);
  }
  return operand;
}

int Statement::scalar(size_t position) const {
  if (operands.at(position) == "null") return kNull;
  const Operand operand = uniform(position);
  if (operand.file != Operand::File::kScalar) fail("unknown operand ", operands[position]);
  return operand.index;
}

int Statement::vector(size_t position) const {
  Operand operand;
  if (!parse_register(operands.at(position), operand) || operand.file != Operand::File::kVector) {
    fail("unknown operand ", operands[position]);
  }
  return operand.index;
}

std::optional<std::string_view> Statement::take(std::string_view key) {
  for (auto at = modifiers_.begin(); at != modifiers_.end(); ++at) {
    std::string_view value = *at;
    if (take_until(value, ':') != key) continue;
    modifiers_.erase(at);
    return value;
  }
  return std::nullopt;
}

i64 Statement::take_integer(std::string_view key, i64 otherwise) {
  const auto text = take(key);
  return text ? parse_integer(*text) : otherwise;
}

u32 Statement::take_bits(std::string_view key, u32 otherwise) {
  const auto text = take(key);
  return text ? parse_list(*text, 1) : otherwise;
}

void Statement::check_nothing_left() const {
  if (!modifiers_.empty()) fail("unknown modifier ", modifiers_.front());
}

}  // namespace isobit::interpreter
