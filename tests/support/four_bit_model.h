// A case's 4-bit weight, from its format's definition. No code is shared with hip/.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

struct ModelWeight {
  int64_t outputs = 0;
  int64_t inputs = 0;
  std::vector<double> table;   // Empty for GPTQ.
  std::vector<int64_t> order;  // The input in each column.

  // [outputs, inputs], by input.
  std::vector<double> entry;  // From the format's table.
  std::vector<double> scale;

  // As lut_matmul sees it.
  int64_t chunk = 32;
  double unit = 0;
  std::vector<int64_t> whole;  // The entry as a 16-bit integer.
  std::vector<double> kept_scale;
};

ModelWeight read_model_weight(const tools::Case& given);

}  // namespace isobit::test
