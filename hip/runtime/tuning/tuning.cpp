#include "runtime/tuning/tuning.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "runtime/operators.h"
#include "runtime/tuning/tables.h"

namespace isobit::tuning {

bool is_compiled(const Device& device, int op, int variant) {
  const OperatorInfo& info = operators()[op];
  switch (device.backend) {
    case ISOBIT_BACKEND_CPU:
      return false;
    case ISOBIT_BACKEND_GPU:
      return includes(table_for(device.architecture), info.name, info.variants[variant]);
    default:
      return simulator_includes(info.name, info.variants[variant]);
  }
}

Tuning::Tuning(const Device& device) : device_(device) {
  for (const OperatorInfo& info : operators()) {
    choices_.emplace_back(info.shape_classes.size(), kGeneric);
  }
  if (device.backend == ISOBIT_BACKEND_CPU) {
    origin_ = "none: the CPU has no variants";
    return;
  }
  const Table& table = table_for(device.architecture);
  origin_ = concat("built-in for ", device.architecture, ", ", table.origin);
  for (const Entry& entry : std::span(table.entries, table.size)) {
    const std::string fault = select(entry.op, entry.shape_class, entry.variant);
    if (!fault.empty()) warnings_ += concat("built-in table: ", fault, "\n");
  }
}

void Tuning::apply(const std::vector<FileEntry>& entries, std::string_view source) {
  int used = 0;
  for (const FileEntry& entry : entries) {
    const std::string fault =
        entry.architecture == device_.architecture
            ? select(entry.op, entry.shape_class, entry.variant)
            : concat("the entry is for ", entry.architecture, ", not ", device_.architecture);
    if (fault.empty()) {
      ++used;
    } else {
      warnings_ += concat(source, ":", entry.line, ": ", fault, "; keeping the built-in choice\n");
    }
  }
  origin_ = concat(source, " (", used, " of ", entries.size(), " entries), else ", origin_);
}

void Tuning::force(int op, int variant) { std::ranges::fill(choices_[op], variant); }

std::string Tuning::select(std::string_view op, std::string_view shape_class,
                           std::string_view variant) {
  const int op_index = find_operator(op);
  if (op_index < 0) return concat("unknown operator ", op);
  const OperatorInfo& info = operators()[op_index];
  const int class_index = info.find_shape_class(shape_class);
  if (class_index < 0) return concat("unknown shape class ", shape_class, " of ", op);
  const int variant_index = info.find_variant(variant);
  if (variant_index < 0) return concat("unknown variant ", variant, " of ", op);
  if (!is_compiled(device_, op_index, variant_index)) {
    return concat("variant ", variant, " of ", op, " is not compiled for ", device_.architecture,
                  " in this build (-DISOBIT_TUNING=ON builds all that fit)");
  }
  choices_[op_index][class_index] = variant_index;
  return {};
}

}  // namespace isobit::tuning
