// e^-a, and a reciprocal for what is made of it: the steps that tanh, erf and the activations
// share. They have no branch and no division, so that a kernel keeps up with its memory.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

// e^-a = scale * (1 + rest). The scale is a power of two, or 0 where e^-a is below 2^-126.5.
struct Decay {
  static constexpr float kLimit = 88;
  static constexpr float kLog2OfE = 0x1.715476p0F;
  static constexpr float kLogOf2 = 0x1.62e43p-1F;
  // Adding this rounds to an integer, and leaves it in the low bits with an exponent's bias.
  static constexpr float kRounder = 0x1.8p23F + 127;

  float scale;
  float rest;

  [[nodiscard]] ISOBIT_HOST_DEVICE float value() const {
    return __builtin_fmaf(scale, rest, scale);
  }
  // 1 - e^-a, which stays accurate for a small a.
  [[nodiscard]] ISOBIT_HOST_DEVICE float complement() const {
    return __builtin_fmaf(-scale, rest, 1 - scale);
  }
};

// The coefficients start with the highest power's. They are a value, so that vector code can share
// them with kernels.
template <int kCount>
struct Polynomial {
  float coefficients[kCount];

  [[nodiscard]] ISOBIT_HOST_DEVICE float at(float x) const {
    float sum = coefficients[0];
    for (int k = 1; k < kCount; ++k) sum = __builtin_fmaf(sum, x, coefficients[k]);
    return sum;
  }
};

// Minimax for (e^r - 1 - r) / r^2, with |r| up to ln 2 / 2.
ISOBIT_HOST_DEVICE constexpr Polynomial<5> decay_series() {
  return {{0x1.6b9c66p-10F, 0x1.122548p-7F, 0x1.5556f2p-5F, 0x1.5554b4p-3F, 0x1.fffffep-2F}};
}

// `a` is not negative. A NaN passes through.
ISOBIT_HOST_DEVICE Decay decay(float a) {
  a = a > Decay::kLimit ? Decay::kLimit : a;
  const float shifted = __builtin_fmaf(a, -Decay::kLog2OfE, Decay::kRounder);
  const float r = __builtin_fmaf(shifted - Decay::kRounder, -Decay::kLogOf2, -a);
  return {float_of(bits_of(shifted) << 23), __builtin_fmaf(r * r, decay_series().at(r), r)};
}

// Less a float's bits, this gives those of its reciprocal to within 5.1%.
inline constexpr uint32_t kReciprocalSeed = 0x7ef311c7;

// For d from 1 to 2. The first step cubes the seed's error, and the second squares it.
ISOBIT_HOST_DEVICE float near_reciprocal(float d) {
  const float seed = float_of(kReciprocalSeed - bits_of(d));
  const float error = __builtin_fmaf(-d, seed, 1.F);
  const float better = __builtin_fmaf(seed, __builtin_fmaf(error, error, error), seed);
  return __builtin_fmaf(better, __builtin_fmaf(-d, better, 1.F), better);
}

// `magnitude` is not negative.
ISOBIT_HOST_DEVICE constexpr float with_sign_of(float sign, float magnitude) {
  return float_of(bits_of(magnitude) | (bits_of(sign) & 0x80000000U));
}

}  // namespace isobit::numerics
