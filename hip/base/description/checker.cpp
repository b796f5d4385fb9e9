#include "base/description/checker.h"

namespace isobit {
namespace {

bool has_flag(const Field& field, int flag) { return (field.flags & flag) != 0; }

}  // namespace

bool is_allowed(const Field& field, int64_t value) {
  if (has_flag(field, ISOBIT_FIELD_NOT_NEGATIVE)) {
    // On the bits, because the caller's thread may trap or treat subnormals as zero.
    constexpr int64_t kInfinity = 0x7f800000;
    constexpr int64_t kMinusZero = INT32_MIN;
    return (value >= 0 && value < kInfinity) || value == kMinusZero;
  }
  if (value < field.low || value > field.high) return false;
  if (has_flag(field, ISOBIT_FIELD_POWER_OF_TWO) && (value & (value - 1)) != 0) return false;
  if (field.multiple > 1 && value % field.multiple != 0) return false;
  for (int64_t i = 0; i < field.choice_count; ++i) {
    if (field.choices[i].value == value) return true;
  }
  return field.choice_count == 0;
}

Checker::Checker(const Layout& layout, const char* name, const std::string& prefix)
    : schema_(layout, prefix), name_(name) {
  uint16_t index = 0;
  for (const Schema::Entry& entry : schema_.entries) {
    const Field& field = *entry.field;
    const bool is_range = field.flags == 0 && field.multiple == 1 &&
                          (field.choice_count == 0 || field.choice_count > field.high - field.low);
    if (field.is_tensor()) {
      const bool plain = !field.size_query && entry.strides.empty() && field.alignment == 1;
      tensors_.push_back({index, entry.value, entry.active, entry.width, entry.first, entry.end,
                          field.is_optional(), field.is_written(), plain});
    } else if (field.storage == ISOBIT_STORAGE_POINTER) {
      if (field.role == ISOBIT_ROLE_STRUCT) pointed_to_.push_back(index);
    } else if (!is_range || field.low > (field.bytes == 4 ? INT32_MIN : INT64_MIN)) {
      (field.needs_work ? with_work_ : always_)
          .limits.push_back({field.low, field.high, index, entry.value, entry.active, is_range});
    }
    if (field.fallback != nullptr) with_fallback_.push_back(index);
    ++index;
  }
  index = 0;
  for (const Schema::Rule& rule : schema_.rules) {
    (rule.needs_work ? with_work_ : always_).rules.push_back({index++, rule.active, rule.holds});
  }
  if (tensors_.size() > kMostTensors)
    fail(ISOBIT_INTERNAL_ERROR, layout.name, " has too many tensors");
}

bool Checker::read(const void* given, Record& record) const {
  unsigned char* bytes = record.bytes.data();
  copy_struct(given, name_, schema_.layout.oldest_bytes, bytes, schema_.layout.bytes);
  for (const int index : pointed_to_) {
    const Schema::Entry& entry = schema_.entries[index];
    const isobit_layout& inner = *entry.field->members;
    const void* pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), bytes + entry.offset, sizeof pointer);
    if (pointer == nullptr && entry.field->is_optional()) {
      std::memset(bytes + entry.members, 0, inner.bytes);
    } else {
      copy_struct(pointer, entry.name.c_str(), inner.oldest_bytes, bytes + entry.members,
                  inner.bytes);
      record.store(entry.offset, bytes + entry.members);
    }
  }
  schema_.program.run(bytes, record.values);
  check_stage(always_, record);
  for (const int index : with_fallback_) {
    const Schema::Entry& entry = schema_.entries[index];
    const int64_t value = record.values[entry.value];
    if (entry.field->bytes == 4) {
      record.store(entry.offset, static_cast<int32_t>(value));
    } else {
      record.store(entry.offset, value);
    }
  }
  return record.values[schema_.work] != 0;
}

void Checker::check_stage(const Stage& stage, const Record& record) const {
  const Values& values = record.values;
  for (const Limit& limit : stage.limits) {
    if (values[limit.active] == 0) continue;
    const int64_t value = values[limit.value];
    if (limit.is_range ? value < limit.low || value > limit.high
                       : !is_allowed(*schema_.entries[limit.entry].field, value)) {
      refuse_value(schema_.entries[limit.entry], value);
    }
  }
  for (const Rule& rule : stage.rules) {
    if (values[rule.holds] == 0 && values[rule.active] != 0) {
      fail(ISOBIT_INVALID_ARGUMENT, rule_message(schema_, schema_.rules[rule.index], record));
    }
  }
}

}  // namespace isobit
