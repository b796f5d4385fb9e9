// Attention's two products on the CPU. Their operands lie on the grid, so no sum rounds and the
// order is free, as is whether a multiplication is fused.
#if defined(ISOBIT_ATTENTION_CPU_PRODUCTS_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_ATTENTION_CPU_PRODUCTS_H
#undef ISOBIT_ATTENTION_CPU_PRODUCTS_H
#else
#define ISOBIT_ATTENTION_CPU_PRODUCTS_H
#endif

#include "cpu/vector.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// A lane has one query.
inline constexpr int kBlockRows = 64;
using Lanes = float[kBlockRows];

// Element (line, k) of the keys, or of the values' transpose.
struct Matrix {
  const float* data;
  ptrdiff_t line_stride;
  ptrdiff_t depth_stride;
};

template <int kLines, int kVectors, class Take>
void multiply_lanes(const Matrix& matrix, int lines, int depth, const Lanes* operand, int row,
                    const Take& take) {
  for (int line = 0; line < lines; line += kLines) {
    Floats sums[kLines * kVectors];
    ISOBIT_UNROLL(16)
    for (Floats& sum : sums) sum = repeat(0.F);
    const float* elements = matrix.data + line * matrix.line_stride;
    for (int k = 0; k < depth; ++k, elements += matrix.depth_stride) {
      ISOBIT_UNROLL(16)
      for (int i = 0; i < kLines * kVectors; ++i) {
        sums[i] = hn::MulAdd(repeat(elements[i / kVectors * matrix.line_stride]),
                             load_floats(&operand[k][row + i % kVectors * kLanes]), sums[i]);
      }
    }
    ISOBIT_UNROLL(16)
    for (int i = 0; i < kLines * kVectors; ++i) {
      take(line + i / kVectors, row + i % kVectors * kLanes, sums[i]);
    }
  }
}

// Calls take(line, row, sums) with each vector of matrix * operand. `lines` is a multiple of 8.
template <class Take>
void multiply(const Matrix& matrix, int lines, int depth, const Lanes* operand, int rows,
              const Take& take) {
  constexpr int kWide = kLanes == 16 ? 4 : 2;
  int row = 0;
  for (; row + (kWide - 1) * kLanes < rows; row += kWide * kLanes) {
    multiply_lanes<4, kWide>(matrix, lines, depth, operand, row, take);
  }
  for (; row < rows; row += kLanes) multiply_lanes<8, 1>(matrix, lines, depth, operand, row, take);
}

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
