// Floats as integers in the same order, so that a comparison is the same on every target.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

// The zeros share one key, and all NaNs the largest. No float has the key 0. A key ends in as many
// zero bits as its float does.
ISOBIT_HOST_DEVICE constexpr uint32_t order_key(float x) {
  if (is_nan(x)) return UINT32_MAX;
  return bits_of(x) >= 0x80000000U ? 0U - (bits_of(x) & 0x7fffffffU) - 0x80000000U
                                   : bits_of(x) + 0x80000000U;
}

ISOBIT_HOST_DEVICE constexpr float float_of_key(uint32_t key) {
  return float_of(key >= 0x80000000U ? key - 0x80000000U : 0U - key);
}

}  // namespace isobit::numerics
