#include "support/cpu_targets.h"

#include "base/error.h"
#include "cpu/target.h"
#include "harness/execute.h"

namespace isobit::test {

std::string difference_on_cpu_targets(const tools::Case& given, const tools::Tensors& expected) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  const simd::Target usual = simd::current_target();
  for (const simd::Target target : simd::supported_targets()) {
    simd::use_target(target);
    const std::string difference = tools::first_difference(tools::execute(cpu, given), expected);
    simd::use_target(usual);
    if (!difference.empty()) return concat(simd::name_of(target), ": ", difference);
  }
  return {};
}

}  // namespace isobit::test
