// Says why the checker refused a call.
#include <bit>

#include "base/description/checker.h"

namespace isobit {
namespace {

std::string bound_text(int64_t bound) {
  const auto bits = static_cast<uint64_t>(bound);
  if (bound < 1 << 16) return concat(bound);
  if (std::has_single_bit(bits)) return concat("2^", std::countr_zero(bits));
  return std::has_single_bit(bits + 1) ? concat("2^", std::countr_one(bits), " - 1")
                                       : concat(bound);
}

std::string choices_text(const Field& field) {
  std::string text;
  for (int64_t i = 0; i < field.choice_count; ++i) {
    const isobit_choice& choice = field.choices[i];
    const std::string value = concat(choice.value);
    text += concat(i == 0 ? "" : i + 1 < field.choice_count ? ", " : " or ", value);
    if (value != choice.name) text += concat(" (", choice.name, ")");
  }
  return text;
}

std::string limits_text(const Field& field) {
  if (field.choice_count > 0) return choices_text(field);
  if (field.low == field.high) return concat(field.low);
  const std::string kind = (field.flags & ISOBIT_FIELD_POWER_OF_TWO) != 0 ? "a power of two "
                           : field.multiple > 1 ? concat("a multiple of ", field.multiple, " ")
                                                : "";
  return concat(kind, "from ", bound_text(field.low), " to ", bound_text(field.high));
}

}  // namespace

void refuse_value(const Schema::Entry& entry, int64_t value) {
  if (entry.field->storage == ISOBIT_STORAGE_F32) {
    fail(ISOBIT_INVALID_ARGUMENT, entry.name, " must be finite and not negative");
  }
  fail(ISOBIT_INVALID_ARGUMENT, entry.name, " is ", value, "; it must be ",
       limits_text(*entry.field));
}

std::string rule_message(const Schema& schema, const Schema::Rule& rule, const Record& record) {
  // A message's expressions are compiled only now, so that good calls do not pay for them.
  const auto value_of = [&](std::string_view expression) {
    Program program = schema.program;
    const Slot slot = schema.compile(program, expression, rule.prefix).at(0);
    Values values;
    program.run(record.bytes.data(), values);
    return values[slot];
  };
  std::string message;
  const std::string_view text = rule.message;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '$') {
      message += rule.prefix;
    } else if (text[i] == '{') {
      const size_t end = std::min(text.find('}', i), text.size());
      message += concat(value_of(text.substr(i + 1, end - i - 1)));
      i = end;
    } else {
      message += text[i];
    }
  }
  return message;
}

}  // namespace isobit
