// Runs a case on each build of the CPU's vector code that this processor has.
#pragma once

#include <string>

#include "harness/case.h"

namespace isobit::test {

// The first target whose outputs are not those expected, and where. Empty if there is none.
std::string difference_on_cpu_targets(const tools::Case& given, const tools::Tensors& expected);

}  // namespace isobit::test
