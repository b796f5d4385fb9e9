// The natural logarithm from fma, division and integer steps, so that every target gives the same
// bits. docs/operators/sampling.md has the sequence and the error bound.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

ISOBIT_HOST_DEVICE float log(float x) {
  constexpr uint32_t kInfinity = 0x7f800000;
  if (x == 0.F) return -float_of(kInfinity);
  if (bits_of(x) >= kInfinity) return bits_of(x) == kInfinity ? x : float_of(F32::kNaN);

  // x = 2^k (1 + f), with 1 + f between the square roots of 1/2 and 2.
  constexpr uint32_t kRootHalf = bits_of(0x1.6a09e6p-1F);
  const bool subnormal = x < 0x1p-126F;
  const uint32_t above = bits_of(subnormal ? x * 0x1p23F : x) - kRootHalf;
  const auto k = static_cast<float>((static_cast<int32_t>(above) >> 23) - (subnormal ? 23 : 0));
  const float f = float_of((above & 0x7fffff) + kRootHalf) - 1.F;

  // log(1 + f) = 2 atanh(s) = f - f^2 / 2 + s (f^2 / 2 + 2 s^2 / 3 + 2 s^4 / 5 + ...). The terms
  // that carry the error of s are then small beside f, which is exact.
  const float s = f / (2.F + f);
  const float z = s * s;
  float series = __builtin_fmaf(z, 0x1.c71c72p-3F, 0x1.24924ap-2F);
  series = __builtin_fmaf(series, z, 0x1.99999ap-2F);
  series = __builtin_fmaf(series, z, 0x1.555556p-1F);
  const float half_square = 0.5F * f * f;
  const float small =
      __builtin_fmaf(s, __builtin_fmaf(series, z, half_square), k * -0x1.05c61p-29F);
  return __builtin_fmaf(k, 0x1.62e43p-1F, f - (half_square - small));
}

}  // namespace isobit::numerics
