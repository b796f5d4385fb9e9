// The last steps of a product on the CPU: the top of the tree, the bias and the rounding.
#pragma once

#include <array>

#include "ops/matmul/operators.h"
#include "ops/matmul/rounding.h"

namespace isobit::matmul {

using Terms = std::array<float, kSegments>;

inline float add_tree(Terms terms, size_t count) {
  for (; count > 1; count /= 2) {
    for (size_t i = 0; i < count / 2; ++i) terms[i] = terms[2 * i] + terms[2 * i + 1];
  }
  return terms[0];
}

inline void write_value(const Output& output, int64_t row, int64_t n, float value) {
  numerics::with_float_format(output.dtype, [&]<class Format>(Format /*format*/) {
    store_unaligned(output.y, row * output.stride + n, Format::round(value));
  });
}

inline void write_sum(const Output& output, int32_t expert, int64_t row, int64_t n, float sum) {
  if (output.bias != nullptr) {
    sum += numerics::load_float(output.bias, output.bias_dtype, expert * output.outputs + n);
  }
  write_value(output, row, n, sum);
}

inline void write_row_without_expert(const Output& output, int32_t id, int64_t row) {
  for (int64_t n = 0; n < output.outputs; ++n)
    write_value(output, row, n, value_without_expert(id));
}

}  // namespace isobit::matmul
