// exp and sigmoid from fma, division and integer steps, so that every target gives the same bits.
// docs/operators/mhc.md has the sequence and the error bounds.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

ISOBIT_HOST_DEVICE float exp(float x) {
  // Beyond these the result is 0 or infinity anyway. A NaN passes through.
  x = x < -104.F ? -104.F : x;
  x = x > 89.F ? 89.F : x;

  // x = k ln 2 + r. Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = __builtin_fmaf(x, 0x1.715476p0F, kRounder);
  const float k = shifted - kRounder;
  const float r = __builtin_fmaf(k, 0x1.05c61p-29F, __builtin_fmaf(k, -0x1.62e43p-1F, x));

  float series = 0x1.a01a02p-13F;  // 1/7!, then 1/6! and so on.
  series = __builtin_fmaf(series, r, 0x1.6c16c2p-10F);
  series = __builtin_fmaf(series, r, 0x1.111112p-7F);
  series = __builtin_fmaf(series, r, 0x1.555556p-5F);
  series = __builtin_fmaf(series, r, 0x1.555556p-3F);
  series = __builtin_fmaf(series, r, 0.5F);
  series = __builtin_fmaf(series, r, 1.F);
  series = __builtin_fmaf(series, r, 1.F);

  // 2^k as two normal factors. Only the second product can round.
  const uint32_t exponents = bits_of(shifted) - bits_of(kRounder) + 2 * 127;
  const uint32_t first = exponents / 2;
  return series * float_of(first << 23) * float_of((exponents - first) << 23);
}

ISOBIT_HOST_DEVICE float sigmoid(float x) { return 1.F / (1.F + exp(-x)); }

}  // namespace isobit::numerics
