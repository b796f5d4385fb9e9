#include <algorithm>

#include "base/description/layout.h"

namespace isobit {

Field::Field(Layout& owner, const Member& member, isobit_role kind)
    : isobit_field{.struct_size = sizeof(isobit_field),
                   .name = member.name,
                   .offset = member.offset,
                   .storage = member.storage,
                   .role = kind,
                   .alignment = 1,
                   .low = member.bytes == 4 ? INT32_MIN : INT64_MIN,
                   .high = member.bytes == 4 ? INT32_MAX : INT64_MAX,
                   .multiple = 1},
      bytes(member.bytes),
      owner_(owner) {}

Field& Field::optional() {
  flags |= ISOBIT_FIELD_OPTIONAL;
  return *this;
}

Field& Field::flat() {
  flags |= ISOBIT_FIELD_FLAT;
  return *this;
}

Field& Field::power_of_two() {
  flags |= ISOBIT_FIELD_POWER_OF_TWO;
  low = std::max<int64_t>(low, 1);
  return *this;
}

Field& Field::not_negative() {
  flags |= ISOBIT_FIELD_NOT_NEGATIVE;
  return *this;
}

Field& Field::within(int64_t least, int64_t most) {
  low = least;
  high = std::min(most, bytes == 4 ? int64_t{INT32_MAX} : INT64_MAX);
  return *this;
}

Field& Field::multiple_of(int64_t factor) {
  multiple = factor;
  return *this;
}

Field& Field::one_of(std::initializer_list<int64_t> values) {
  std::vector<isobit_choice> list;
  for (const int64_t value : values) list.push_back({owner_.keep(concat(value)), value});
  return choose_from(std::move(list));
}

Field& Field::choose_from(std::vector<isobit_choice> list) {
  choice_list_ = std::move(list);
  choices = choice_list_.data();
  choice_count = std::ssize(choice_list_);
  const auto [least, most] = std::ranges::minmax(choice_list_, {}, &isobit_choice::value);
  return within(least.value, most.value);
}

Field& Field::aligned(int to) {
  alignment = to;
  return *this;
}

Field& Field::only_when(std::string_view condition) {
  when = owner_.keep(condition);
  return *this;
}

Field& Field::zero_means(std::string_view value) {
  fallback = owner_.keep(value);
  return *this;
}

Field& Field::read_from(std::string_view first) {
  first_read = owner_.keep(first);
  return *this;
}

Field& Field::strided(std::initializer_list<Member> members) {
  std::string names;
  for (const Member& member : members) {
    owner_.add(member, ISOBIT_ROLE_STRIDE);
    names += concat(names.empty() ? "" : ", ", member.name);
  }
  strides = owner_.keep(names);
  return *this;
}

Field& Field::if_work() {
  needs_work = true;
  return *this;
}

Field& Field::appended() {
  owner_.oldest_bytes = std::min(owner_.oldest_bytes, offset);
  return *this;
}

bool Field::is_tensor() const { return role >= ISOBIT_ROLE_INPUT && role <= ISOBIT_ROLE_WORKSPACE; }

}  // namespace isobit
