// The routing family's formulas in f64. No code is shared with hip/.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

struct Routed {
  std::vector<int32_t> ids;
  std::vector<double> weights;
};

// For finite logits.
Routed route_model(const tools::Case& given);

// With the written roundings, and so the library's bits.
tools::Tensors expert_sum_model(const tools::Case& given);

}  // namespace isobit::test
