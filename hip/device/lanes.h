// Sums and maxima over a group of lanes. Every lane of the group calls, and gets the result.
#pragma once

#include <cstdint>

#include "platform/lanes.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

// In neighbouring pairs, then pairs of those: the order of trees.h.
template <int kWidth>
ISOBIT_DEVICE float sum_lanes(float value) {
  ISOBIT_UNROLL
  for (int distance = 1; distance < kWidth; distance *= 2) {
    value += platform::shuffle_xor<kWidth>(value, distance);
  }
  return value;
}

// In order, over lanes first, first + stride and so on of the group.
template <int kWidth, int kCount>
ISOBIT_DEVICE float sum_lanes_in_order(float value, unsigned first, unsigned stride) {
  float sum = platform::shuffle<kWidth>(value, first);
  ISOBIT_UNROLL
  for (int k = 1; k < kCount; ++k) sum += platform::shuffle<kWidth>(value, first + k * stride);
  return sum;
}

ISOBIT_DEVICE uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

template <int kWidth>
ISOBIT_DEVICE uint32_t max_lanes(uint32_t value) {
  ISOBIT_UNROLL
  for (int distance = 1; distance < kWidth; distance *= 2) {
    value = larger(value, platform::shuffle_xor<kWidth>(value, distance));
  }
  return value;
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
