// A case's weight, as the product sees it.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

struct ModelWeight {
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t chunk = 32;
  double unit = 0;
  std::vector<int64_t> order;  // The input in each column.

  // [outputs, inputs], by input.
  std::vector<double> entry;   // From the format's table.
  std::vector<int64_t> whole;  // The entry as a 16-bit integer.
  std::vector<double> scale;
};

ModelWeight read_model_weight(const tools::Case& given);

}  // namespace isobit::test
