// The linear family from docs/operators/linear.md, in doubles and 64-bit integers. No code is
// shared with hip/.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

// A case's weight, with all experts. Vectors are [outputs, inputs].
struct LinearWeight {
  enum Kind { kDense, kIntegers, kE4m3, kTable, kOffsets };

  Kind kind = kDense;
  int64_t outputs = 0;
  int64_t inputs = 0;
  std::vector<double> table;
  std::vector<int64_t> order;  // The input in each column.
  std::vector<double> value;   // Of the code.
  std::vector<double> scale;
  std::vector<double> offset;  // For kOffsets.
  size_t run = 32;             // The inputs that have one length.
};

LinearWeight read_linear_weight(const tools::Case& given);

// What `linear` must give for a case with the whole of K, and so linear_finish for its shards.
tools::Tensors linear_model(const tools::Case& given);

tools::Tensors expansion_model(const tools::Case& given);

// The largest Σ|a·w| of any chunk.
int64_t largest_magnitude_sum(const tools::Case& given);

// The largest length of any chunk of the weight, on the grid.
double largest_weight_length(const tools::Case& given);

// ‖y − y₆₄‖ / ‖y₆₄‖ of the worst row, where y₆₄ takes x and the dequantized weight unrounded.
double worst_row_error(const tools::Case& given, const tools::Tensor& y);

}  // namespace isobit::test
