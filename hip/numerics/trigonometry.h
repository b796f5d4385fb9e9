// sin and cos from fma and integer steps, so that every target gives the same bits.
// docs/functions.md has the error bounds.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

struct SinCos {
  float sin;
  float cos;
};

inline constexpr float kLargestPlainAngle = 0x1p24F;

// The angle within [-pi, pi] that points the same way as a larger one than kLargestPlainAngle,
// which is a whole number. NaN if it is not finite.
ISOBIT_HOST_DEVICE float fold_angle(float angle) {
  const uint32_t bits = bits_of(angle);
  const uint32_t shift = (bits >> 23 & 0xff) - 150;
  // The bits of 1 / (2 pi). Those that `shift` moves before the point count whole turns.
  const uint64_t upper = shift < 64 ? 0x28be60db9391054a : 0x7f09d5f47d4d3770;
  const uint64_t lower = shift < 64 ? 0x7f09d5f47d4d3770 : 0x36d8a5664f10e410;
  const uint64_t window = upper << shift % 64 | lower >> 1 >> (63 - shift % 64);
  const uint64_t turns = window * ((bits & 0x7fffff) | 0x800000);
  const float folded = static_cast<float>(static_cast<int32_t>(turns >> 32)) * 0x1.921fb6p-30F;
  return (angle < 0 ? -folded : folded) + (angle - angle);
}

ISOBIT_HOST_DEVICE SinCos sin_cos(float x) {
  if (__builtin_expect((bits_of(x) & 0x7fffffffU) > bits_of(kLargestPlainAngle), 0)) {
    x = fold_angle(x);
  }

  // x = k pi / 2 + r, with pi / 2 in three parts. One rounding could not find so large a k, so a
  // multiple of 4 comes first. Both products with the first part leave exact differences.
  constexpr float kTwoOverPi = 0x1.45f306p-1F;
  constexpr float kFirst = -0x1.921fb6p0F;
  constexpr float kSecond = 0x1.777a5cp-25F;
  constexpr float kThird = 0x1.ee59dap-50F;
  const float coarse = __builtin_fmaf(x, kTwoOverPi, 0x1.8p25F) - 0x1.8p25F;
  const float left = __builtin_fmaf(coarse, kFirst, x);
  const float shifted =
      __builtin_fmaf(__builtin_fmaf(coarse, kSecond, left), kTwoOverPi, 0x1.8p23F);
  const float fine = shifted - 0x1.8p23F;
  const float k = coarse + fine;
  const float r =
      __builtin_fmaf(k, kThird, __builtin_fmaf(k, kSecond, __builtin_fmaf(fine, kFirst, left)));

  // Minimax polynomials for |r| up to 0.79.
  const float square = r * r;
  float odd = __builtin_fmaf(-0x1.991bf4p-13F, square, 0x1.1106c6p-7F);
  odd = __builtin_fmaf(odd, square, -0x1.555544p-3F);
  odd = __builtin_fmaf(odd * square, r, r);
  float even = __builtin_fmaf(0x1.99e334p-16F, square, -0x1.6c0c1ep-10F);
  even = __builtin_fmaf(even, square, 0x1.55554ap-5F);
  even = __builtin_fmaf(even, square, -0.5F);
  even = __builtin_fmaf(even, square, 1.F);

  const uint32_t quadrant = bits_of(shifted);
  const bool swapped = (quadrant & 1) != 0;
  return {float_of(bits_of(swapped ? even : odd) ^ (quadrant & 2) << 30),
          float_of(bits_of(swapped ? odd : even) ^ ((quadrant + 1) & 2) << 30)};
}

}  // namespace isobit::numerics
