#include "runtime/tuning/tuning.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/operators.h"
#include "runtime/tuning/targets.h"

namespace isobit::tuning {

bool can_run(const Device& device, int op, int variant) {
  const OperatorInfo& info = operators()[op];
  if (info.variants[variant].shared_bytes > device.shared_limit) return false;
  const std::string_view only_on = info.variants[variant].only_on;
  switch (device.backend) {
    case ISOBIT_BACKEND_CPU:
      return false;
    case ISOBIT_BACKEND_GPU:
      return includes(target_for(device.architecture), info.rows, info.variants, variant);
    default:
      return (only_on.empty() || only_on == device.architecture) &&
             simulator_includes(info.rows, info.variants, variant);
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
  int replaced = 0;
  for (int op = 0; op < std::ssize(choices_); ++op) {
    for (int shape_class = 0; shape_class < std::ssize(choices_[op]); ++shape_class) {
      replaced += select_built_in(op, shape_class) ? 1 : 0;
    }
  }
  origin_ =
      concat("built-in for ", device.architecture, ", ", target_for(device.architecture).origin);
  if (replaced > 0) {
    origin_ += concat("; ", replaced, " rows replaced to fit ", device.shared_limit >> 10,
                      " KiB of shared memory");
  }
}

bool Tuning::select_built_in(int op, int shape_class) {
  const OperatorInfo& info = operators()[op];
  const auto takes = [&](std::string_view architecture) {
    const std::string_view name = choice(info.rows, architecture, info.shape_classes[shape_class]);
    const int variant = std::max(info.find_variant(name), kGeneric);
    if (!can_run(device_, op, variant)) return false;
    choices_[op][shape_class] = variant;
    return true;
  };
  if (takes(target_for(device_.architecture).table)) return false;
  takes(target_for(device_.architecture).fallback);
  return true;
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
  if (const int bytes = info.variants[variant_index].shared_bytes; bytes > device_.shared_limit) {
    return concat("variant ", variant, " of ", op, " needs ", bytes,
                  " bytes of shared memory, but this GPU has ", device_.shared_limit);
  }
  if (!can_run(device_, op_index, variant_index)) {
    return concat("variant ", variant, " of ", op, " is not compiled for ", device_.architecture,
                  " in this build (-DISOBIT_TUNING=ON builds all that fit)");
  }
  choices_[op_index][class_index] = variant_index;
  return {};
}

}  // namespace isobit::tuning
