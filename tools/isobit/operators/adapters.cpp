// Gathers the adapters that CMake found. A family has a folder here, or else lists its cases in
// hip/ops/FAMILY/cases.inc and leaves the rest to its descriptions.
#include <algorithm>

#include "harness/binding.h"
#include "harness/described_case.h"

namespace isobit::tools {

#define ISOBIT_FAMILY(name) void add_##name##_adapters(std::vector<Adapter>& list);
#include "adapted_families.inc"
#undef ISOBIT_FAMILY

namespace {

Adapter described_adapter(std::string_view op) {
  static const std::vector<std::pair<std::string, std::string>> listed{
#include "listed_cases.inc"
  };
  static const std::vector<Digest> digests{
#include "listed_digests.inc"
  };
  const auto cases = [op] {
    std::vector<Recipe> recipes;
    for (const auto& [name, settings] : listed) {
      if (name.starts_with(concat(op, "/"))) recipes.push_back(described_case(name, settings));
    }
    return recipes;
  };
  return {op, bind_described, cases, digests, [] { return std::vector<Workload>{}; }};
}

}  // namespace

std::span<const Adapter> adapters() {
  static const std::vector<Adapter> all = [] {
    std::vector<Adapter> list;
#define ISOBIT_FAMILY(name) add_##name##_adapters(list);
#include "adapted_families.inc"
#undef ISOBIT_FAMILY
    for (const OperatorInfo& info : operators()) {
      if (std::ranges::count(list, info.name, &Adapter::op) == 0) {
        list.push_back(described_adapter(info.name));
      }
    }
    return list;
  }();
  return all;
}

}  // namespace isobit::tools
