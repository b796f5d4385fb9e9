// The matmul family from docs/operators/matmul.md, in 64-bit integers and doubles. No code is
// shared with hip/.
#pragma once

#include <vector>

#include "harness/case.h"

namespace isobit::test {

// What lut_matmul must give for a case.
tools::Tensors matmul_model(const tools::Case& given);

// What matmul_combine must give.
tools::Tensors combine_model(const tools::Case& given);

// A case's [N, K] weight, dequantized without rounding.
std::vector<double> exact_weight(const tools::Case& given);

}  // namespace isobit::test
