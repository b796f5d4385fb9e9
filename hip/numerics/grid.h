// The arithmetic of exact products: values are rounded to a grid of integers on which no sum can
// round. docs/operators/linear.md gives the sequence and its proof.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

inline constexpr int kChunk = 128;
// A chunk is scaled to this length. Rounding adds less than 8, so that it stays below 2^12.
inline constexpr float kRadius = 4080;
// The integer 1, as it is stored in an f16. This is f16's own spacing, so a conversion rounds.
inline constexpr float kGridOne = 0x1p-24F;
// A second term holds the first one's rounding error times this.
inline constexpr int kSecondTermGain = 512;
// From here to twice as far, f32's spacing is 1.
inline constexpr float kWholeOrigin = 0x1.8p23F;
inline constexpr float kLeastStep = 0x1p-122F;

ISOBIT_HOST_DEVICE constexpr uint32_t magnitude_bits(float x) { return bits_of(x) & 0x7fffffffU; }
ISOBIT_HOST_DEVICE constexpr bool is_finite(float x) { return magnitude_bits(x) < 0x7f800000U; }

// For an exponent from -126 to 127.
ISOBIT_HOST_DEVICE constexpr float power_of_two(int exponent) {
  return float_of(static_cast<uint32_t>(exponent + 127) << 23);
}

// The least e with |x| < 2^e, but at least -126.
ISOBIT_HOST_DEVICE constexpr int exponent_above(uint32_t magnitude) {
  return static_cast<int>(magnitude >> 23) - 126;
}

// Bounds a chunk's length from its values rounded to 8 bits. Their squares sum exactly, in any
// order, so that a kernel may share out a chunk as it likes.
class ChunkGauge {
 public:
  // `peak` is the largest of the chunk's magnitude_bits.
  ISOBIT_HOST_DEVICE explicit ChunkGauge(uint32_t peak)
      : peak_(peak), exponent_(exponent_above(peak) < -104 ? -104 : exponent_above(peak)) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE float gain() const { return power_of_two(8 - exponent_); }

  [[nodiscard]] ISOBIT_HOST_DEVICE float add_square(float x, float squares) const {
    const float coarse = __builtin_fmaf(x, gain(), kWholeOrigin) - kWholeOrigin;
    return __builtin_fmaf(coarse, coarse, squares);
  }

  // The value of the integer 1: 0 for a chunk of zeros, and NaN for one that is not finite.
  // `slack` is at least half the square root of the number of values.
  [[nodiscard]] ISOBIT_HOST_DEVICE float step(float squares, float slack = 6) const {
    if (peak_ == 0) return 0;
    if (!is_finite(float_of(peak_))) return float_of(F32::kNaN);
    return (__builtin_sqrtf(squares) + slack) / kRadius * power_of_two(exponent_ - 8);
  }

 private:
  uint32_t peak_;
  int exponent_;
};

// Whether values with this step are rounded. The others become zeros.
ISOBIT_HOST_DEVICE constexpr bool is_usable(float step) { return step > 0; }

// A step that a caller gives. One that no chunk could have counts as NaN.
ISOBIT_HOST_DEVICE constexpr float sound_step(float step) {
  return bits_of(step) == 0 || (step >= kLeastStep && step < 0x1p121F) ? step : float_of(F32::kNaN);
}

// Steps are never negative, so their bits are in their order, with NaN last.
ISOBIT_HOST_DEVICE constexpr float larger_step(float a, float b) {
  return bits_of(a) > bits_of(b) ? a : b;
}

// Finds a row's unit, a power of two of at least four times the sum of its chunks' steps. The sum
// is one of integers, and so has no order.
class RowGauge {
 public:
  ISOBIT_HOST_DEVICE explicit RowGauge(float largest_step)
      : largest_(largest_step), exponent_(exponent_above(bits_of(largest_step))) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t share(float step) const {
    if (!is_usable(largest_) || step == 0) return 0;
    return static_cast<uint32_t>(step * power_of_two(-exponent_) * 0x1p16F) + 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float unit(uint32_t shares) const {
    if (!is_usable(largest_)) return largest_;
    const int exponent = exponent_ - 14 + (32 - __builtin_clz(shares - 1));
    return exponent > 126 ? float_of(F32::kNaN) : power_of_two(exponent);
  }

 private:
  float largest_;
  int exponent_;
};

// A chunk's step over its row's unit, in the scale of a product of two stored values. Its last bit
// is set, so that no term of a total lies half way between two integers.
ISOBIT_HOST_DEVICE float stored_ratio(float ratio) {
  if (!(ratio >= 0x1p-40F && ratio <= 0.25F)) return 0;  // Larger only if given wrong steps.
  return float_of(bits_of(ratio * 0x1p48F) | 1);
}
ISOBIT_HOST_DEVICE float ratio_of(float step, float unit) {
  return stored_ratio(is_usable(unit) ? step * (1 / unit) : 0);
}

// `sum` is a chunk's, as a float unit gives it. From kWholeOrigin on, this adds a whole number that
// does not depend on `total`.
ISOBIT_HOST_DEVICE float add_chunk(float sum, float ratio, float total) {
  return __builtin_fmaf(sum, ratio, total);
}

ISOBIT_HOST_DEVICE constexpr int32_t whole_total(float total) {
  return static_cast<int32_t>(bits_of(total) - bits_of(kWholeOrigin));
}

// High precision keeps this many more bits of a total.
inline constexpr float kWideGain = 0x1p30F;

ISOBIT_HOST_DEVICE int64_t wide_term(int32_t first, int32_t second, float ratio) {
  const auto whole_ratio = static_cast<int32_t>(ratio * (kWideGain * 0x1p-48F));
  return (int64_t{first} * kSecondTermGain + second) * whole_ratio;
}

ISOBIT_HOST_DEVICE float total_as_float(int32_t total) { return static_cast<float>(total); }

// From 64 bits by way of two exact conversions, which every target has.
ISOBIT_HOST_DEVICE float total_as_float(int64_t total) {
  const auto high = static_cast<float>(static_cast<int32_t>(total >> 39));
  const auto low = static_cast<float>(static_cast<int32_t>(total >> 15 & 0xffffff));
  return __builtin_fmaf(low, 0x1p-24F, high);
}

// The integer that an f16 on the grid stands for. From 2048 on, f16's spacing is 2.
ISOBIT_HOST_DEVICE constexpr int32_t grid_integer(uint16_t bits) {
  const int32_t low = bits & 0x7fff;
  const int32_t magnitude = low < 2048 ? low : 2 * low - 2048;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace isobit::numerics
