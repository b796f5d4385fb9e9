#include "runtime/description.h"

#include "base/float_mode.h"

namespace isobit {

Description::Description(std::string_view call_name, std::string_view operator_name, size_t size,
                         Run run)
    : Layout(concat(call_name, "_args"), size),
      exported_{sizeof exported_, keep(call_name), keep(operator_name), this},
      run_(std::move(run)) {}

bool Description::check(const isobit_context* context, const void* args, Record& record,
                        bool allocated) const {
  require_usable(context);
  const bool has_work = checker().read(args, record);
  if (check_) check_(*context, record, nullptr);
  if (has_work) checker().check_work(record, allocated);
  return has_work;
}

void Description::call(const isobit_context* context, const void* args,
                       isobit_stream stream) const {
  // Checks and launchers compare floats too, and a thread that flushes takes a subnormal for zero.
  const DefaultFloatMode mode;
  Record record;
  if (check(context, args, record, true)) run_(*context, record, stream);
}

int64_t Description::buffer_bytes(std::string_view field, const void* args) const {
  for (const Schema::Entry& entry : checker().schema().entries) {
    if (entry.name != field || !entry.field->size_query) continue;
    Record record;
    checker().read(args, record);
    if (record.values[entry.active] == 0) return 0;
    return entry.field->size_query(&record.bytes[entry.members]);
  }
  fail(ISOBIT_INVALID_ARGUMENT, "field '", field, "' is not one of ", name,
       " whose size can be asked");
}

Description& Registry::add(std::string_view name, std::string_view operator_name, size_t size,
                           Description::Run run) {
  return *descriptions.emplace_back(
      std::make_unique<Description>(name, operator_name, size, std::move(run)));
}

const Description& description_of(std::string_view name) {
  for (const auto& description : registry().descriptions) {
    if (description->exported().name == name) return *description;
  }
  fail(ISOBIT_UNSUPPORTED, "isobit ", isobit_version(), " has no call named '", name, "'");
}

}  // namespace isobit

const isobit_description* isobit_describe(int64_t index) {
  const isobit_description* found = nullptr;
  isobit::guarded(__func__, [&] {
    const auto& all = isobit::registry().descriptions;
    if (index >= 0 && index < std::ssize(all)) found = &all[index]->exported();
  });
  return found;
}

const isobit_field* isobit_layout_field(const isobit_layout* layout, int64_t index) {
  const isobit_field* found = nullptr;
  isobit::guarded(__func__, [&] {
    isobit::require_pointer(layout, "layout");
    const auto fields = static_cast<const isobit::Layout*>(layout)->ordered_fields();
    if (index >= 0 && index < std::ssize(fields)) found = fields[index];
  });
  return found;
}

isobit_status isobit_buffer_bytes(const isobit_description* description, const char* field,
                                  const void* args, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(description, "description");
    require_pointer(field, "field");
    require_pointer(bytes, "bytes");
    *bytes = static_cast<const Description*>(description->args)->buffer_bytes(field, args);
  });
}

isobit_status isobit_supports(const isobit_context* context, const char* name, const void* args) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(name, "name");
    const DefaultFloatMode mode;
    Record record;
    description_of(name).check(context, args, record, false);
  });
}
