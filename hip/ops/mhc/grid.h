// The arithmetic of `projection = grid`, and the layout of a packed fn. docs/operators/mhc.md gives
// the sequence.
#pragma once

#include <cstdint>
#include <type_traits>

#include "numerics/grid.h"
#include "numerics/indexing.h"

namespace isobit::mhc {

// A chunk is this many columns of every stream. It has one scale, and its products sum exactly.
inline constexpr int kChunkColumns = 32;
// The largest integer of either operand. It splits into two signed bytes.
inline constexpr float kGridPeak = 127 * 256;
// A chunk's total drops this many bits, which leaves it within 32.
inline constexpr int kDroppedBits = 8;

// kGridPeak / scale, for a finite scale from 2^-100 up, by Newton's steps. A test compares the two
// for every significand. A GPU's own division has a rare branch that needs ten more registers.
ISOBIT_HOST_DEVICE float gain_for(float scale) {
  constexpr uint32_t kExponent = 0x7f800000;
  constexpr uint32_t kOne = 0x3f800000;
  const uint32_t bits = numerics::bits_of(scale);
  const float divisor = numerics::float_of((bits & ~kExponent) | kOne);
  float inverse = __builtin_fmaf(divisor, -8.F / 17, 24.F / 17);
  ISOBIT_UNROLL
  for (int step = 0; step < 3; ++step) {
    inverse = __builtin_fmaf(__builtin_fmaf(-divisor, inverse, 1.F), inverse, inverse);
  }
  const float near = kGridPeak * inverse;
  const float quotient = __builtin_fmaf(__builtin_fmaf(-divisor, near, kGridPeak), inverse, near);
  return numerics::float_of(numerics::bits_of(quotient) + kOne - (bits & kExponent));
}

// Takes a chunk's values, already multiplied by their columns' factors, to integers.
class ValueGauge {
 public:
  // `peak` is their largest magnitude, or NaN.
  ISOBIT_HOST_DEVICE explicit ValueGauge(float peak)
      : scale_(__builtin_fmaf(peak, 0.F, peak > 0x1p-100F ? peak : 0x1p-100F)),
        gain_(kGridPeak / scale_) {}

  // NaN unless the values are finite. Their integers are then of no account.
  [[nodiscard]] ISOBIT_HOST_DEVICE float scale() const { return scale_; }
  [[nodiscard]] ISOBIT_HOST_DEVICE float gain() const { return gain_; }

 private:
  float scale_;
  float gain_;
};

// `largest` is of the magnitude_bits of a column's weights.
ISOBIT_HOST_DEVICE float column_factor(uint32_t largest) {
  return numerics::float_of(largest < 0x7f800000U ? largest : numerics::F32::kNaN);
}

ISOBIT_HOST_DEVICE float levelled_weight(float weight, float factor) {
  return factor > 0 ? weight / factor : 0;
}

// `peak` is the largest magnitude among a row's levelled weights in the chunk.
ISOBIT_HOST_DEVICE int16_t whole_weight(float levelled, float peak) {
  const float part = peak > 0 ? levelled / peak : 0;
  return static_cast<int16_t>(
      numerics::whole_total(__builtin_fmaf(part, kGridPeak, numerics::kWholeOrigin)));
}

ISOBIT_HOST_DEVICE float weight_step(float peak) {
  return peak / (kGridPeak * kGridPeak / (1 << kDroppedBits));
}

// Chunk after chunk, each with f32 factors [n][32], f32 steps [rows] and zeros up to 16 bytes, and
// i16 weights [rows][n][32]. Columns past H are zeros.
template <class Byte>
struct PackedRows {
  Byte* data;
  int streams;
  int rows;

  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Byte>, const T, T>*;

  [[nodiscard]] ISOBIT_HOST_DEVICE int values() const { return streams * kChunkColumns; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int padded_rows() const { return ceil_div(rows, 4) * 4; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int chunk_bytes() const {
    return 4 * (values() + padded_rows()) + 2 * rows * values();
  }
  [[nodiscard]] int64_t bytes(int64_t hidden) const {
    return ceil_div(hidden, kChunkColumns) * chunk_bytes();
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Pointer<float> factors(int chunk) const {
    return reinterpret_cast<Pointer<float>>(data + int64_t{chunk} * chunk_bytes());
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE Pointer<float> steps(int chunk) const {
    return factors(chunk) + values();
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE Pointer<int16_t> weights(int chunk, int row) const {
    return reinterpret_cast<Pointer<int16_t>>(steps(chunk) + padded_rows()) + row * values();
  }
};

using PackedFn = PackedRows<const unsigned char>;

struct PackProblem {
  const float* fn;
  int hidden;
  PackedRows<unsigned char> packed;

  [[nodiscard]] ISOBIT_HOST_DEVICE int chunks() const { return ceil_div(hidden, kChunkColumns); }

  [[nodiscard]] ISOBIT_HOST_DEVICE float weight(int row, int stream, int column) const {
    const int64_t line = row * packed.streams + stream;
    return column < hidden ? load_unaligned<float>(fn, line * hidden + column) : 0;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float factor(int stream, int column) const {
    uint32_t largest = 0;
    for (int row = 0; row < packed.rows; ++row) {
      const uint32_t magnitude = numerics::magnitude_bits(weight(row, stream, column));
      largest = magnitude > largest ? magnitude : largest;
    }
    return column_factor(largest);
  }
};

}  // namespace isobit::mhc
