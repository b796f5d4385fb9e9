#include "harness/binding.h"

namespace isobit::tools {

std::string file_type(std::string_view type) {
  std::string name(type.starts_with('e') ? concat("F8_", type) : type);
  for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return name;
}

Binding::Binding(Frame& frame, std::string_view call)
    : frame_(frame),
      description_(description_of(call)),
      schema_(description_.checker().schema()),
      record_(std::make_shared<Record>()) {
  record_->bytes.fill(0);
  record_->store(0, description_.bytes);
  for (const Entry& entry : schema_.entries) {
    states_.push_back({entry.field->name});
  }
  for (const Entry& entry : schema_.entries) {
    if (entry.field->role != ISOBIT_ROLE_STRUCT) continue;
    if (entry.field->storage != ISOBIT_STORAGE_POINTER) continue;
    record_->store(entry.members, entry.field->members->bytes);
    settle_members(entry, true);
    if (!entry.field->is_optional()) want(entry.name);
  }
  schema_.program.run(record_->bytes.data(), record_->values);
}

void Binding::store(const Entry& entry, int64_t value) {
  if (entry.field->bytes == 8) {
    record_->store(entry.offset, value);
  } else {
    require(value == static_cast<int32_t>(value), "attribute '", state_of(entry).name, "' is ",
            value, ", not a 32-bit integer");
    record_->store(entry.offset, static_cast<int32_t>(value));
  }
  schema_.program.run(record_->bytes.data(), record_->values);
}

void Binding::settle_members(const Entry& entry, bool is_set) {
  for (const Entry& member : schema_.entries) {
    if (member.name.starts_with(entry.name + ".")) state_of(member).is_set = is_set;
  }
}

Binding& Binding::set(std::string_view field, int64_t value) {
  store(schema_[field], value);
  state_of(schema_[field]).is_set = true;
  return *this;
}

Binding& Binding::set_pointer(std::string_view field, const void* pointer) {
  return set(field, reinterpret_cast<intptr_t>(pointer));
}

Binding& Binding::set_struct(std::string_view field, const void* whole) {
  const Entry& entry = schema_[field];
  const int64_t bytes = entry.field->members->bytes;
  std::memcpy(&record_->bytes[entry.members], whole, bytes);
  record_->store(entry.members, bytes);
  want(field);
  settle_members(entry, true);
  return *this;
}

Binding& Binding::rename(std::string_view field, const std::string& name) {
  state_of(schema_[field]).name = name;
  return *this;
}

Binding& Binding::want(std::string_view field) {
  const Entry& entry = schema_[field];
  state_of(entry).is_wanted = true;
  if (entry.field->role == ISOBIT_ROLE_STRUCT) settle_members(entry, false);
  // For an output any address will do, until it has a buffer.
  store(entry, reinterpret_cast<intptr_t>(&record_->bytes[entry.members]));
  return *this;
}

Binding& Binding::place(std::string_view field, const void* buffer) {
  state_of(schema_[field]).buffer = buffer;
  return *this;
}

Binding& Binding::allow_padding() {
  allows_padding_ = true;
  return *this;
}

int64_t Binding::get(std::string_view field) const { return value(schema_[field].value); }

Binding& Binding::add_outputs() {
  // An adapter may have set sizes since the inputs were checked.
  Record checked;
  description_.checker().read(record_->bytes.data(), checked);
  for (const Entry& entry : schema_.entries) {
    const Field& field = *entry.field;
    const State& state = state_of(entry);
    const bool is_made = field.role == ISOBIT_ROLE_OUTPUT || field.role == ISOBIT_ROLE_WORKSPACE;
    if (!is_made || state.is_set || value(entry.active) == 0) continue;
    if (field.is_optional() && !state.is_wanted) continue;

    Shape shape;
    for (const Slot extent : entry.shape) shape.push_back(value(extent));
    if (field.size_query) {
      shape = {field.size_query(&checked.bytes[entry.members])};
      store(schema_.entries[entry.size_field], shape[0]);
    }
    std::string type = field.types != nullptr ? file_type(split(field.types, ' ')[0]) : "";
    if (entry.type_from != Schema::kNone) {
      const Entry& source = schema_.entries[entry.type_from];
      type = source.field->is_tensor() ? state_of(source).tensor->type
                                       : type_name(static_cast<isobit_dtype>(value(source.value)));
      // For a tensor of any type, the description counts bytes.
      shape.back() = shape.back() * value(entry.width) * 8 / type_bits(type);
    }
    set_pointer(entry.name, field.role == ISOBIT_ROLE_WORKSPACE
                                ? frame_.workspace(shape[0])
                                : frame_.output(state.name, type, shape));
  }
  return *this;
}

Invoke Binding::finish() {
  read_inputs().add_outputs();
  return [&description = description_, record = record_,
          function = concat("isobit_", description_.exported().name)](const Context& context,
                                                                      isobit_stream stream) {
    check(guarded(function.c_str(),
                  [&] { description.call(context.get(), record->bytes.data(), stream); }));
  };
}

Invoke bind_described(Frame& frame) { return Binding(frame, frame.given().text("op")).finish(); }

}  // namespace isobit::tools
