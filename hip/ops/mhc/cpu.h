// What the parts of the mHC operators share on the CPU. With the kernels they share the trees'
// constants, exp and the rounding, nothing else.
#pragma once

#include <algorithm>
#include <array>

#include "ops/mhc/problems.h"

namespace isobit::mhc {

// Tokens that are projected together, so that the weights are put in order once for all of them.
inline constexpr int kGroupTokens = 96;
// Up to this many tokens take several slices at a time, so that they read whole pages of weights.
inline constexpr int kFewTokens = 3;
inline constexpr int kSpanSlices = 4;
inline constexpr int kMaxRows = projection_rows(kMaxStreams);

inline int slice_width(const Sizes& sizes, int slice) {
  return std::min(kSliceColumns, sizes.hidden - slice * kSliceColumns);
}

template <size_t kCount>
float sum_in_pairs(std::array<float, kCount> values) {
  for (size_t count = kCount / 2; count > 0; count /= 2) {
    for (size_t k = 0; k < count; ++k) values[k] = values[2 * k] + values[2 * k + 1];
  }
  return values[0];
}

// From the slices' sums, writes mixes, pre, post and comb. The result starts with the gates of the
// collapse.
std::array<float, kMaxRows> write_gates(const PreProblem& problem, int64_t token);

}  // namespace isobit::mhc
