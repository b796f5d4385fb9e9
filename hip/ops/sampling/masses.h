// Probabilities as integers, whose sums have no order. docs/operators/sampling.md gives the steps.
#pragma once

#include <cstdint>

#include "numerics/formats.h"
#include "numerics/log.h"

namespace isobit::sampling {

inline constexpr int kTokenBits = 20;
inline constexpr int kMostTokens = 1 << kTokenBits;
inline constexpr int kSliceTokens = 512;
inline constexpr float kInfinity = numerics::float_of(0x7f800000);

// A token's gap is how far it lies below the top logit. Its mass is 2^42 exp(-gap), to the nearest
// integer, which is 0 from this gap on.
inline constexpr int kMassBits = 42;
inline constexpr float kFarthest = 30;

// exp(-gap) = 2^k 2^r. Adding kToInteger rounds to an integer, and leaves it in the low bits.
inline constexpr float kMinusLog2E = -0x1.715476p0F;
inline constexpr float kToInteger = 0x1.8p23F;
// 2^r = 1 + r (kC1 + r (kC2 + ...)) within 1.1e-7, for r from -1/2 to 1/2.
inline constexpr float kC1 = 0x1.62e42ap-1F;
inline constexpr float kC2 = 0x1.ebf9bcp-3F;
inline constexpr float kC3 = 0x1.c6b754p-5F;
inline constexpr float kC4 = 0x1.3ceab6p-7F;
inline constexpr float kC5 = 0x1.5bb9e6p-10F;
// These round likewise to multiples of 2^-21 and of 2^-42.
inline constexpr float kToHigh = 4;
inline constexpr float kToLow = 0x1.8p-19F;

// A mass of high * 2^21 + low. The parts of a slice's masses add up within 32 bits, and they need
// no conversion to 64 bits, which GPUs do slowly and AVX2 not at all.
struct SplitMass {
  int32_t high;
  int32_t low;

  [[nodiscard]] ISOBIT_HOST_DEVICE uint64_t whole() const {
    return static_cast<uint64_t>((int64_t{high} << kMassBits / 2) + low);
  }
};

// A NaN has no mass.
ISOBIT_HOST_DEVICE SplitMass mass_at(float gap) {
  using numerics::bits_of;
  gap = gap < kFarthest ? gap : kFarthest;
  const float shifted = __builtin_fmaf(gap, kMinusLog2E, kToInteger);
  const float r = __builtin_fmaf(gap, kMinusLog2E, kToInteger - shifted);
  float series = __builtin_fmaf(kC5, r, kC4);
  series = __builtin_fmaf(series, r, kC3);
  series = __builtin_fmaf(series, r, kC2);
  series = __builtin_fmaf(series, r, kC1);
  series = __builtin_fmaf(series, r, 1.F);
  const float share = numerics::float_of(bits_of(series) + (bits_of(shifted) << 23));
  const float high = share + kToHigh;
  const float low = (share - (high - kToHigh)) + kToLow;
  return {static_cast<int32_t>(bits_of(high) - bits_of(kToHigh)),
          static_cast<int32_t>(bits_of(low) - bits_of(kToLow))};
}

// floor(a * b / 2^64).
ISOBIT_HOST_DEVICE uint64_t upper_product(uint64_t a, uint64_t b) {
  constexpr uint64_t kLow = UINT32_MAX;
  const uint64_t middle = (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
  return (a >> 32) * (b >> 32) + (middle >> 32) +
         (((a & kLow) * (b >> 32) + (middle & kLow)) >> 32);
}

// kSliceTokens neighbours of a row, with gaps from their own top logit. So one pass finds both.
struct alignas(16) Slice {
  uint64_t mass;
  float top;  // +infinity if the slice holds a NaN.

  [[nodiscard]] ISOBIT_HOST_DEVICE uint64_t mass_in_row(float row_top) const {
    constexpr int kShift = (64 - kMassBits) / 2;
    return upper_product(mass << kShift, mass_at(row_top - top).whole() << kShift);
  }
};

ISOBIT_HOST_DEVICE bool has_distribution(float top) { return top > -kInfinity && top < kInfinity; }

// What turns a row's logits into log-probabilities.
struct Normalizer {
  float top;
  float top_logprob;  // NaN if the row has no distribution.

  [[nodiscard]] ISOBIT_HOST_DEVICE static Normalizer of(float top, uint64_t mass) {
    if (!has_distribution(top)) return {top, numerics::float_of(numerics::F32::kNaN)};
    // What f32 drops of the mass is all that a nearly certain token's logarithm is made of.
    const auto rounded = static_cast<float>(mass);
    const auto rest = static_cast<int64_t>(mass) - static_cast<int64_t>(rounded);
    return {top, 0.F - (numerics::log(rounded * 0x1p-42F) + static_cast<float>(rest) / rounded)};
  }

  // As bits.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t logprob(float logit) const {
    return numerics::F32::round(top_logprob - (top - logit));
  }
};

}  // namespace isobit::sampling
