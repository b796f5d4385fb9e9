// Gathers the families that CMake found. Their order is that of isobit_operator_name.
#include "runtime/description.h"

namespace isobit {

#define ISOBIT_FAMILY(name) void describe_##name(Registry& registry);
#include "families.inc"
#undef ISOBIT_FAMILY

const Registry& registry() {
  // Never destroyed: a binding may hold its descriptions until the process has ended.
  static const Registry* const all = [] {
    auto made = std::make_unique<Registry>();
#define ISOBIT_FAMILY(name) describe_##name(*made);
#include "families.inc"
#undef ISOBIT_FAMILY
    for (const auto& description : made->descriptions) description->compile();
    return made.release();
  }();
  return *all;
}

std::span<const OperatorInfo> operators() { return registry().operators; }

}  // namespace isobit
