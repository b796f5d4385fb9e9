#include "base/description/layout.h"

#include <algorithm>
#include <array>

namespace isobit {
namespace {

struct Type {
  const char* name;
  int width;
  isobit_dtype dtype;
};

constexpr auto kTypes = std::to_array<Type>({{"f32", 4, ISOBIT_F32},
                                             {"f16", 2, ISOBIT_F16},
                                             {"bf16", 2, ISOBIT_BF16},
                                             {"u16", 2, ISOBIT_U16},
                                             {"i32", 4, ISOBIT_I32},
                                             {"i64", 8, ISOBIT_I64},
                                             {"u8", 1},
                                             {"i8", 1},
                                             {"bool", 1},
                                             {"e4m3", 1},
                                             {"e8m0", 1},
                                             {"any", 1}});

Type find_type(std::string_view name) {
  for (const Type& type : kTypes) {
    if (type.name == name) return type;
  }
  return {};
}

}  // namespace

int type_width(std::string_view type) { return find_type(type).width; }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.find_first_not_of(' ', end + 1), text.size()));
  }
  return parts;
}

Layout::Layout(std::string_view struct_name, size_t size, bool has_struct_size)
    : isobit_layout{.struct_size = sizeof(isobit_layout),
                    .bytes = static_cast<int64_t>(size),
                    .oldest_bytes = static_cast<int64_t>(size)} {
  name = keep(struct_name);
  if (has_struct_size) {
    add({"struct_size", 0, sizeof(size_t), ISOBIT_STORAGE_SIZE}, ISOBIT_ROLE_STRUCT_SIZE);
  }
}

Layout::~Layout() = default;

const char* Layout::keep(std::string_view text) {
  return texts_.emplace_back(std::make_unique<std::string>(text))->c_str();
}

Field& Layout::add(const Member& member, isobit_role role) {
  return *fields.emplace_back(std::make_unique<Field>(*this, member, role));
}

Field& Layout::reserved(const Member& member) {
  return add(member, ISOBIT_ROLE_RESERVED).within(0, 0);
}

Field& Layout::number(const Member& member) { return add(member, ISOBIT_ROLE_NUMBER); }

Field& Layout::count(const Member& member, int64_t most) { return number(member).within(0, most); }

Field& Layout::extent(const Member& member, int64_t most) {
  return add(member, ISOBIT_ROLE_EXTENT).within(0, most);
}

Field& Layout::flag(const Member& member) { return add(member, ISOBIT_ROLE_FLAG); }

Field& Layout::choice(const Member& member, std::initializer_list<isobit_choice> choices) {
  return add(member, ISOBIT_ROLE_CHOICE).choose_from(choices);
}

Field& Layout::dtype(const Member& member, std::string_view types) {
  std::vector<isobit_choice> choices;
  for (const std::string_view word : split(types, ' ')) {
    const Type type = find_type(word);
    if (type.dtype == 0) fail(ISOBIT_INTERNAL_ERROR, word, " is not an isobit_dtype");
    choices.push_back({type.name, type.dtype});
  }
  Field& field = add(member, ISOBIT_ROLE_DTYPE).choose_from(std::move(choices));
  field.types = keep(types);
  return field;
}

Field& Layout::handle(const Member& member) { return add(member, ISOBIT_ROLE_HANDLE).optional(); }

Field& Layout::add_tensor(const Member& member, isobit_role role, std::string_view type,
                          std::string_view shape) {
  Field& field = add(member, role);
  (type_width(split(type, ' ').at(0)) > 0 ? field.types : field.type_from) = keep(type);
  if (!shape.empty()) field.shape = keep(shape);
  return field;
}

Field& Layout::input(const Member& member, std::string_view type, std::string_view shape) {
  return add_tensor(member, ISOBIT_ROLE_INPUT, type, shape);
}

Field& Layout::output(const Member& member, std::string_view type, std::string_view shape) {
  return add_tensor(member, ISOBIT_ROLE_OUTPUT, type, shape);
}

Field& Layout::updated(const Member& member, std::string_view type, std::string_view shape) {
  return add_tensor(member, ISOBIT_ROLE_UPDATED, type, shape);
}

Field& Layout::add_queried(const Member& member, isobit_role role, const Member* size,
                           SizeQuery needed) {
  if (size != nullptr) add(*size, ISOBIT_ROLE_EXTENT);
  Field& field = add_tensor(member, role, "u8", size != nullptr ? size->name : "");
  field.flags |= ISOBIT_FIELD_QUERIED;
  field.size_query = needed;
  return field;
}

Field& Layout::input(const Member& member, SizeQuery needed) {
  return add_queried(member, ISOBIT_ROLE_INPUT, nullptr, needed);
}

Field& Layout::output(const Member& member, const Member& size, SizeQuery needed) {
  return add_queried(member, ISOBIT_ROLE_OUTPUT, &size, needed);
}

Field& Layout::workspace(const Member& member, const Member& size, SizeQuery needed) {
  return add_queried(member, ISOBIT_ROLE_WORKSPACE, &size, needed);
}

Field& Layout::add_nested(const Member& member, std::unique_ptr<Layout> inner,
                          void (*describe)(Layout&)) {
  describe(*inner);
  Field& field = add(member, ISOBIT_ROLE_STRUCT);
  field.members = nested_.emplace_back(std::move(inner)).get();
  return field;
}

Layout::Rule& Layout::rule(std::string_view condition, std::string_view message) {
  return rules.emplace_back(Rule{keep(condition), keep(message)});
}

void Layout::may_be(std::string_view output, std::string_view other) {
  sharings.push_back({keep(output), keep(other), "1", true});
}

void Layout::may_overlap(std::string_view output, std::string_view other,
                         std::string_view condition) {
  sharings.push_back({keep(output), keep(other), keep(condition), false});
}

void Layout::uses(std::string_view tensor, std::string_view first, std::string_view end) {
  narrowings.push_back({keep(tensor), nullptr, keep(first), keep(end)});
}

void Layout::uses_only_when(std::string_view tensor, std::string_view condition) {
  narrowings.push_back({keep(tensor), keep(condition)});
}

std::vector<const Field*> Layout::ordered_fields() const {
  std::vector<const Field*> ordered;
  for (int64_t at = 0; at < bytes; at += ordered.back()->bytes) {
    const auto next =
        std::ranges::find(fields, at, [](const auto& field) { return field->offset; });
    if (next == fields.end()) {
      fail(ISOBIT_INTERNAL_ERROR, "the field at byte ", at, " of ", name, " is not described");
    }
    ordered.push_back(next->get());
  }
  if (ordered.size() != fields.size()) {
    fail(ISOBIT_INTERNAL_ERROR, "a field of ", name, " is described twice");
  }
  return ordered;
}

}  // namespace isobit
