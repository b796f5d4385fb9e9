// How tables and activations become integers: the scalar steps that kernels and CPU code share.
#pragma once

#include <cstdint>

#include "numerics/formats.h"
#include "ops/matmul/layout.h"

namespace isobit::matmul {

// To nearest even, for a magnitude below 2^23.
ISOBIT_HOST_DEVICE int32_t nearest_integer(float x) {
  return static_cast<int32_t>(__builtin_rintf(x));
}

ISOBIT_HOST_DEVICE uint32_t magnitude_bits(float x) { return numerics::bits_of(x) & 0x7fffffff; }

// What a table's largest magnitude becomes: the largest multiple of 192 that two signed bytes hold,
// so that FP4's thirds and sixths are whole.
inline constexpr float kTablePeak = 32448;
inline constexpr uint32_t kInfinityBits = 0x7f800000;

ISOBIT_HOST_DEVICE Header round_table(const void* entries) {
  uint32_t peak_bits = 0;
  for (int code = 0; code < 16; ++code) {
    const uint32_t bits = magnitude_bits(load_unaligned<float>(entries, code));
    peak_bits = bits > peak_bits ? bits : peak_bits;
  }
  const float peak = numerics::float_of(peak_bits);
  Header header{};
  header.unit = peak_bits < kInfinityBits ? peak * (32768 / kTablePeak)
                                          : numerics::float_of(numerics::F32::kNaN);
  if (peak_bits == 0 || peak_bits >= kInfinityBits) return header;
  ISOBIT_UNROLL
  for (int code = 0; code < 16; ++code) {
    const int32_t whole = nearest_integer(load_unaligned<float>(entries, code) / peak * kTablePeak);
    header.high[code] = static_cast<int8_t>((whole + 128) >> 8);
    header.low[code] = static_cast<int8_t>(whole);
  }
  return header;
}

// For one chunk of one row of x.
struct ChunkScale {
  bool finite;
  float to_integer;  // A power of two that takes the largest magnitude to below 127 * 2^16.
  float of_sum;      // The value of 1 in the chunk's integer sum, before the weight's scale.

  ISOBIT_HOST_DEVICE ChunkScale(uint32_t peak_bits, float unit)
      : ChunkScale(peak_bits < kInfinityBits, exponent_above(peak_bits), unit) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t round(float x) const {
    return nearest_integer(finite ? x * to_integer : 0.0F);
  }

 private:
  static constexpr uint32_t kLeastExponent = 22;  // Keeps both powers of two normal.

  ISOBIT_HOST_DEVICE static uint32_t exponent_above(uint32_t peak_bits) {
    const uint32_t exponent = (peak_bits + 0x20000) >> 23;
    return exponent < kLeastExponent ? kLeastExponent : exponent;
  }

  ISOBIT_HOST_DEVICE ChunkScale(bool is_finite, uint32_t exponent, float unit)
      : finite(is_finite),
        to_integer(numerics::float_of((276 - exponent) << 23)),
        of_sum(is_finite ? unit * numerics::float_of((exponent - 21) << 23)
                         : numerics::float_of(numerics::F32::kNaN)) {}
};

// Every output of a row whose id names no matrix.
ISOBIT_HOST_DEVICE float value_without_expert(int32_t id) {
  return numerics::float_of(id < 0 ? 0 : numerics::F32::kNaN);
}

// A GPTQ scale, cut to 20 significant bits, with its zero point in their place.
ISOBIT_HOST_DEVICE uint32_t scale_with_zero(float scale, uint32_t zero) {
  return (numerics::F32::round(scale) & ~15U) | zero;
}

}  // namespace isobit::matmul
