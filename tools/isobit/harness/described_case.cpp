#include "harness/described_case.h"

#include "harness/binding.h"

namespace isobit::tools {
namespace {

constexpr int64_t kSpecialPeriod = 50;

// Floats do not bear on a shape, and an optional input's address only by not being null. Optional
// structs are left out.
void evaluate(const Schema& schema, const Case& settings, Record& record) {
  record.bytes.fill(0);
  for (const Schema::Entry& entry : schema.entries) {
    const std::string parent = entry.name.substr(0, entry.name.rfind('.'));
    if (parent != entry.name && schema[parent].field->is_optional()) continue;
    const Field& field = *entry.field;
    const std::string name = field.name;
    if (!settings.has_attribute(name) || field.storage == ISOBIT_STORAGE_F32) continue;
    const int64_t value = field.is_tensor() ? 1 : attribute_value(settings, name, field);
    if (field.bytes == 4) {
      record.store(entry.offset, static_cast<int32_t>(value));
    } else {
      record.store(entry.offset, value);
    }
  }
  schema.program.run(record.bytes.data(), record.values);
}

Tensor random_input(Generator& generator, const Schema& schema, const Schema::Entry& entry,
                    const Values& values) {
  Shape shape;
  for (const Slot extent : entry.shape) shape.push_back(values[extent]);
  const Schema::Entry* source = &entry;
  while (source->type_from != Schema::kNone) source = &schema.entries[source->type_from];
  std::string type = source->field->is_tensor()
                         ? file_type(split(source->field->types, ' ')[0])
                         : type_name(static_cast<isobit_dtype>(values[source->value]));
  if (type == "ANY") type = "U8";
  if (type != "F32" && type != "F16" && type != "BF16") return generator.bytes(type, shape);
  Tensor tensor = generator.normal(type, shape);
  generator.add_special_values(tensor, kSpecialPeriod);
  return tensor;
}

Case make_case(Generator& generator, const std::string& op, const std::string& settings) {
  Case made;
  for (const std::string_view word : split(settings, ' ')) {
    const std::vector<std::string_view> parts = split(word, '=');
    made.attributes.emplace(parts[0], parts.size() > 1 ? parts[1] : "1");
  }
  const Schema& schema = description_of(op).checker().schema();
  Record record;
  evaluate(schema, made, record);
  for (const Schema::Entry& entry : schema.entries) {
    const Field& field = *entry.field;
    if (!field.is_read() || record.values[entry.active] == 0) continue;
    if (field.is_optional() && record.values[entry.value] == 0) continue;
    made.tensors[field.name] = random_input(generator, schema, entry, record.values);
  }
  return made;
}

}  // namespace

Recipe described_case(const std::string& name, const std::string& settings) {
  return {name, [=](Generator& generator) {
            return make_case(generator, name.substr(0, name.find('/')), settings);
          }};
}

}  // namespace isobit::tools
