// Sums and maxima of integers over a group of 16 or 32 lanes. They have no order, so each vendor
// may take its quickest way. Every lane of a run of 32 calls, and gets its group's result.
#pragma once

#include <cstdint>

#include "platform/lanes.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

template <int kWidth, bool kLargest>
ISOBIT_DEVICE uint32_t combine_lanes(uint32_t value) {
  static_assert(kWidth == 16 || kWidth == 32);
#if ISOBIT_NVIDIA_CODE && __CUDA_ARCH__ >= 800
  const auto of_all = [](uint32_t term) {
    return kLargest ? __reduce_max_sync(~0U, term) : __reduce_add_sync(~0U, term);
  };
  if (kWidth == 32) return of_all(value);
  // Two masks in one warp would make its halves take turns.
  const bool upper = (threadIdx.x & 16) != 0;
  const uint32_t first = of_all(upper ? 0 : value);
  const uint32_t second = of_all(upper ? value : 0);
  return upper ? second : first;
#else
  ISOBIT_UNROLL
  for (int distance = 1; distance < kWidth; distance *= 2) {
    const uint32_t other = shuffle_xor<kWidth>(value, distance);
    value = !kLargest ? value + other : value > other ? value : other;
  }
  return value;
#endif
}

template <int kWidth>
ISOBIT_DEVICE uint32_t largest_of_lanes(uint32_t value) {
  return combine_lanes<kWidth, true>(value);
}

template <int kWidth>
ISOBIT_DEVICE uint32_t sum_of_lanes(uint32_t value) {
  return combine_lanes<kWidth, false>(value);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
