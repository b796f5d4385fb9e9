// The part of a binding that reads a case's attributes and tensors.
#include <algorithm>
#include <bit>

#include "harness/binding.h"

namespace isobit::tools {
namespace {

bool counts_bytes(const Field& field) {
  return field.types != nullptr && field.types == std::string_view("any");
}

// "a, b or c".
std::string listed(const std::vector<std::string>& words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    text += concat(i == 0 ? "" : i + 1 < words.size() ? ", " : " or ", words[i]);
  }
  return text;
}

// At the commas that are not within a function's brackets.
std::vector<std::string> dimensions_of(std::string_view shape) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char c : shape) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (c == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

}  // namespace

// Whether only the case's metadata can give the field.
bool Binding::is_attribute(const Entry& entry) const {
  const isobit_role role = entry.field->role;
  if (role == ISOBIT_ROLE_NUMBER || role == ISOBIT_ROLE_FLAG || role == ISOBIT_ROLE_CHOICE) {
    return true;
  }
  if (role != ISOBIT_ROLE_DTYPE && role != ISOBIT_ROLE_EXTENT) return false;
  const int index = schema_.index_of(entry.name);
  return std::ranges::none_of(schema_.entries, [&](const Entry& other) {
    if (other.size_field == index) return true;
    if (!other.field->is_read() || other.shape.empty()) return false;
    std::vector<int> names{other.type_from};
    Program scratch = schema_.program;
    schema_.compile(scratch, other.field->shape, prefix_of(other.name), &names);
    return std::ranges::count(names, index) > 0;
  });
}

int64_t attribute_value(const Case& given, const std::string& name, const Field& field) {
  if (field.storage == ISOBIT_STORAGE_F32) return std::bit_cast<int32_t>(given.real(name));
  if (field.role == ISOBIT_ROLE_FLAG) return given.integer(name) != 0 ? 1 : 0;
  if (field.role != ISOBIT_ROLE_CHOICE && field.role != ISOBIT_ROLE_DTYPE)
    return given.integer(name);
  std::string word = lower_case(given.text(name));
  std::ranges::replace(word, '-', '_');
  std::vector<std::string> known;
  for (const isobit_choice& choice : std::span(field.choices, field.choice_count)) {
    if (word == known.emplace_back(choice.name)) return choice.value;
  }
  fail(ISOBIT_INVALID_ARGUMENT, "attribute '", name, "' is '", given.text(name), "', not ",
       listed(known));
}

void Binding::read_tensor(const Entry& entry) {
  State& state = state_of(entry);
  state.tensor = &given().tensor(state.name);
  const bool changes = entry.field->role == ISOBIT_ROLE_UPDATED;
  set_pointer(entry.name, state.buffer != nullptr ? state.buffer
                          : changes               ? frame_.in_out(state.name, *state.tensor)
                                                  : frame_.input(state.name));
  read_type(entry);
}

// The first tensor of a dtype field's type sets it.
void Binding::read_type(const Entry& entry) {
  if (counts_bytes(*entry.field)) return;
  const State& state = state_of(entry);
  const Entry& source = entry.type_from == Schema::kNone ? entry : schema_.entries[entry.type_from];
  std::vector<std::string> allowed;
  if (&source == &entry || !state_of(source).is_set) {
    for (const std::string_view type : split(source.field->types, ' ')) {
      allowed.push_back(file_type(type));
    }
  } else if (source.field->is_tensor()) {
    allowed = {state_of(source).tensor->type};
  } else {
    allowed = {type_name(static_cast<isobit_dtype>(value(source.value)))};
  }
  require(std::ranges::count(allowed, state.tensor->type) > 0, "tensor '", state.name, "' is ",
          state.tensor->type, ", not ", listed(allowed));
  if (source.field->role == ISOBIT_ROLE_DTYPE) set(source.name, dtype_of(state.tensor->type));
}

// As the description counts it.
Shape Binding::measured_shape(const Entry& entry) {
  const State& state = state_of(entry);
  const Tensor& tensor = *state.tensor;
  Shape shape = entry.field->is_flat() ? Shape{tensor.count()} : tensor.shape;
  require(entry.field->is_flat() || shape.size() == entry.shape.size(), "tensor '", state.name,
          "' is ", to_string(shape), ", not [", entry.field->shape, "]");
  if (counts_bytes(*entry.field)) shape.back() = byte_count(tensor.type, {shape.back()});
  return shape;
}

// If one of `names` is an unknown extent, gives it the most that keeps `slot` within `wanted`.
bool Binding::solve(const std::vector<int>& names, Slot slot, int64_t wanted) {
  const Entry* unknown = nullptr;
  for (const int index : names) {
    const Entry& entry = schema_.entries[index];
    if (entry.field->role != ISOBIT_ROLE_EXTENT || state_of(entry).is_set) continue;
    if (unknown != nullptr && unknown != &entry) return false;
    unknown = &entry;
  }
  if (unknown == nullptr) return false;
  int64_t low = 0;
  int64_t high = unknown->field->bytes == 4 ? INT32_MAX : kMaxElements;
  while (low < high) {
    const int64_t middle = high - (high - low) / 2;
    store(*unknown, middle);
    if (value(slot) <= wanted) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  set(unknown->name, low - low % unknown->field->multiple);
  return true;
}

// Says whether it learnt any.
bool Binding::infer_extents(const Entry& entry) {
  const Shape shape = measured_shape(entry);
  const bool flat = entry.field->is_flat();
  const std::vector<std::string> texts =
      flat ? std::vector<std::string>{entry.field->shape} : dimensions_of(entry.field->shape);
  bool learnt = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    std::vector<int> names;
    Program scratch = schema_.program;
    schema_.compile(scratch, texts[i], prefix_of(entry.name), &names);
    learnt |= solve(names, flat ? entry.elements : entry.shape[i], shape[i]);
  }
  return learnt;
}

void Binding::check_shape(const Entry& entry) {
  const State& state = state_of(entry);
  const Shape shape = measured_shape(entry);
  const std::string start = concat("tensor '", state.name, "' is ", state.tensor->type, " ",
                                   to_string(state.tensor->shape));
  if (entry.field->is_flat()) {
    require(shape[0] == value(entry.elements), start, ", but ", value(entry.elements),
            counts_bytes(*entry.field) ? " bytes" : " elements", " are needed");
    return;
  }
  Shape wanted;
  for (const Slot extent : entry.shape) wanted.push_back(value(extent));
  if (allows_padding_ && !entry.strides.empty() && shape.back() > wanted.back()) {
    wanted.back() = shape.back();
    store(schema_.entries[entry.strides.back()], shape.back());
  }
  require(shape == wanted, start, ", not ", to_string(wanted));
}

Binding& Binding::read_inputs() {
  if (std::exchange(has_inputs_, true)) return *this;
  const auto for_each_open = [&](const auto& step) {
    for (const Entry& entry : schema_.entries) {
      if (!state_of(entry).is_set) step(entry, *entry.field, state_of(entry).name);
    }
  };
  for_each_open([&](const Entry& entry, const Field& field, const std::string& name) {
    if (field.is_read() && field.is_optional() && given().has_tensor(name)) read_tensor(entry);
  });
  const auto is_shaped = [&](const Entry& entry) {
    return state_of(entry).tensor != nullptr && value(entry.active) != 0 && !entry.shape.empty();
  };
  // What is read decides which other fields the call looks at.
  for (bool learnt = true; std::exchange(learnt, false);) {
    for_each_open([&](const Entry& entry, const Field& field, const std::string& name) {
      const bool has_default = field.role == ISOBIT_ROLE_FLAG || field.fallback != nullptr;
      if (value(entry.active) == 0 || (has_default && !given().has_attribute(name))) return;
      if (is_attribute(entry)) set(entry.name, attribute_value(given(), name, field));
    });
    for_each_open([&](const Entry& entry, const Field& field, const std::string& /*name*/) {
      if (field.is_read() && !field.is_optional() && value(entry.active) != 0) read_tensor(entry);
    });
    for (const Entry& entry : schema_.entries) learnt |= is_shaped(entry) && infer_extents(entry);
  }
  Record checked;
  if (description_.checker().read(record_->bytes.data(), checked)) {
    description_.checker().check_work_rules(checked);
  }
  for (const Entry& entry : schema_.entries) {
    if (is_shaped(entry)) check_shape(entry);
  }
  return *this;
}

}  // namespace isobit::tools
