// The steps of `rms_norm`, for every kernel that normalises a row. docs/operators/norm.md has the
// sequence.
//
// A row is summed in runs of kNormRun neighbours. The runs' sums are added in the order of
// device/trees.h and lanes.h. Zeros past the end change nothing, however many there are.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

inline constexpr int kNormRun = 8;

// Of kNormRun values.
ISOBIT_HOST_DEVICE float squares_of_run(const float* run) {
  float sum = 0;
  for (int k = 0; k < kNormRun; ++k) sum = __builtin_fmaf(run[k], run[k], sum);
  return sum;
}

// 1 / sqrt(mean + eps), from the sum of a row's squares.
ISOBIT_HOST_DEVICE float inverse_rms(float squares, int32_t width, float eps) {
  return 1 / __builtin_sqrtf(squares / static_cast<float>(width) + eps);
}

// An element of y, before it is rounded. The offset is added even if it is 0.
ISOBIT_HOST_DEVICE float rms_normed(float x, float inverse_rms, float weight, float weight_offset) {
  return x * inverse_rms * (weight + weight_offset);
}

}  // namespace isobit::numerics
