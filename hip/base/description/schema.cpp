#include "base/description/schema.h"

#include <algorithm>

#include "base/description/views.h"

namespace isobit {
namespace {

using Op = Program::Op;

const Layout& members_of(const Field& field) { return *static_cast<const Layout*>(field.members); }

int64_t value_of_choice(const Field& field, std::string_view word) {
  for (int64_t i = 0; i < field.choice_count; ++i) {
    if (field.choices[i].name == word) return field.choices[i].value;
  }
  fail(ISOBIT_INTERNAL_ERROR, "'", word, "' is not a choice of ", field.name);
}

}  // namespace

Schema::Schema(const Layout& described, const std::string& prefix)
    : layout(described), record_bytes_(described.bytes) {
  add_entries(layout, prefix, 0);
  if (record_bytes_ > int64_t{sizeof(Record::bytes)}) {
    fail(ISOBIT_INTERNAL_ERROR, "the structs of ", layout.name, " do not fit in a Record");
  }
  // Before any other expression, so that all of them see these values.
  for (Entry& entry : entries) {
    if (entry.field->fallback == nullptr) continue;
    entry.value = program.step(Op::kSelect, entry.value, entry.value,
                               compile(entry.field->fallback, prefix_of(entry.name)));
  }
  add_expressions(layout, prefix, Program::kOne);
  if (layout.work != nullptr) {
    work = compile(layout.work, prefix);
    return;
  }
  for (const Entry& entry : entries) {
    const Field& field = *entry.field;
    if (field.role != ISOBIT_ROLE_OUTPUT || field.is_optional()) continue;
    const Slot fills = program.both(entry.active, field.size_query ? Program::kOne : entry.end);
    work = program.step(Op::kSelect, work, work, fills);
  }
}

int Schema::index_of(std::string_view name) const {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end()) fail(ISOBIT_INTERNAL_ERROR, layout.name, " has no field ", name);
  return static_cast<int>(found - entries.begin());
}

std::vector<Slot> Schema::compile(Program& into, std::string_view text, const std::string& prefix,
                                  std::vector<int>* names) const {
  const auto value = [&](std::string_view name) {
    const int index = index_of(concat(prefix, name));
    if (names != nullptr) names->push_back(index);
    return entries[index].value;
  };
  const auto choice = [&](std::string_view name, std::string_view word) {
    return value_of_choice(*(*this)[concat(prefix, name)].field, word);
  };
  return into.compile(text, {value, choice});
}

Slot Schema::compile(std::string_view text, const std::string& prefix) {
  return compile(program, text, prefix).at(0);
}

// NOLINTNEXTLINE(misc-no-recursion)
void Schema::add_entries(const Layout& part, const std::string& prefix, int offset) {
  static_cast<void>(part.ordered_fields());
  for (const auto& field : part.fields) {
    if (field->role == ISOBIT_ROLE_STRUCT_SIZE) continue;
    Entry entry{prefix + field->name, field.get(), offset + static_cast<int>(field->offset)};
    const bool is_within = field->storage == ISOBIT_STORAGE_STRUCT;
    entry.value = is_within ? Program::kOne : program.load(entry.offset, field->bytes);
    entry.members = field->role != ISOBIT_ROLE_STRUCT ? offset
                    : is_within                       ? entry.offset
                                                      : static_cast<int>(record_bytes_);
    entries.push_back(entry);
    if (field->role != ISOBIT_ROLE_STRUCT) continue;
    if (!is_within) record_bytes_ += field->members->bytes;
    add_entries(members_of(*field), entry.name + ".", entry.members);
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Schema::add_expressions(const Layout& part, const std::string& prefix, Slot active) {
  for (const auto& field : part.fields) {
    if (field->role == ISOBIT_ROLE_STRUCT_SIZE) continue;
    Entry& entry = entries[index_of(prefix + field->name)];
    entry.active =
        field->when == nullptr ? active : program.both(active, compile(field->when, prefix));
    if (field->is_tensor()) add_tensor(entry, prefix);
    if (field->role != ISOBIT_ROLE_STRUCT) continue;
    add_expressions(members_of(*field), entry.name + ".",
                    field->is_optional() ? program.both(entry.active, entry.value) : entry.active);
  }
  for (const Layout::Rule& rule : part.rules) {
    rules.push_back(
        {active, compile(rule.condition, prefix), rule.needs_work, rule.message, prefix});
  }
  for (const Layout::Sharing& sharing : part.sharings) {
    sharings.push_back({index_of(prefix + sharing.a), index_of(prefix + sharing.b),
                        compile(sharing.condition, prefix), sharing.exactly});
  }
  for (const Layout::Use& use : part.narrowings) {
    Entry& entry = entries[index_of(prefix + use.tensor)];
    if (use.condition != nullptr) {
      entry.active = program.both(entry.active, compile(use.condition, prefix));
    } else {
      entry.first = compile(use.first, prefix);
      entry.end = compile(use.end, prefix);
    }
  }
}

void Schema::add_tensor(Entry& entry, const std::string& prefix) {
  const Field& field = *entry.field;
  if (field.size_query) {
    if (field.shape != nullptr) entry.size_field = index_of(prefix + field.shape);
    return;
  }
  if (field.type_from == nullptr) {
    entry.width = program.constant(type_width(split(field.types, ' ').at(0)));
  } else {
    entry.type_from = index_of(prefix + field.type_from);
    const Entry& source = entries[entry.type_from];
    entry.width =
        source.field->is_tensor() ? source.width : program.step(Op::kTypeWidth, source.value);
  }
  entry.shape = compile(program, field.shape, prefix);
  entry.elements = Program::kOne;
  for (const Slot extent : entry.shape) {
    entry.elements = program.step(Op::kMultiply, entry.elements, extent);
  }
  entry.end = entry.elements;
  if (field.first_read != nullptr) entry.first = compile(field.first_read, prefix);
  if (field.strides == nullptr) return;
  for (const std::string_view name : split(field.strides, ',')) {
    entry.strides.push_back(index_of(concat(prefix, name)));
  }
  const size_t count = entry.strides.size();
  const bool of_rows = count + 1 == entry.shape.size() && count <= 2;
  if (!of_rows && (count != entry.shape.size() || count > kMostViewRank)) {
    fail(ISOBIT_INTERNAL_ERROR, entry.name,
         " needs a stride for each of up to four dimensions, or for all but the last of up to "
         "three");
  }
}

}  // namespace isobit
