// Products of f16 values on the grid of numerics/grid.h, by a float matrix unit where there is one
// that is known to be exact, and otherwise from int8 limbs. Both give the same numbers.
#pragma once

#include <cstdint>

#include "platform/bytes.h"
#include "platform/grid_unit.h"
#include "platform/half_pairs.h"
#include "platform/matrix.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

inline constexpr int kGridWords = platform::kGridWords;

// Holds a lane's 32 values of each of its rows. Sums are in the scale of the stored values.
template <class Unit>
class GridProduct {
 public:
  ISOBIT_DEVICE explicit GridProduct(const uint32_t (&rows)[Unit::kRows][kGridWords]) {
    ISOBIT_UNROLL
    for (int r = 0; r < Unit::kRows; ++r) rows_[r] = Limbs(rows[r]);
  }

  ISOBIT_DEVICE void add_to(float (&sums)[Unit::kRows][Unit::kSums],
                            const uint32_t (&column)[kGridWords]) const {
    const Limbs limbs(column);
    typename Unit::Sums wholes = {};
    multiply(wholes, kHigh, limbs, kHigh);
    shift(wholes);
    multiply(wholes, kHigh, limbs, kLow);
    multiply(wholes, kLow, limbs, kHigh);
    shift(wholes);
    multiply(wholes, kLow, limbs, kLow);
    ISOBIT_UNROLL
    for (int i = 0; i < Unit::kRows * Unit::kSums; ++i) {
      const int row = i / Unit::kSums;
      sums[row][i % Unit::kSums] += static_cast<float>(wholes[row][i % Unit::kSums]) * 0x1p-48F;
    }
  }

 private:
  enum Limb { kHigh, kLow };

  // A value is 128 times its high limb, plus its low one. On the grid, 256 plus a small integer has
  // that integer in its low byte.
  struct Limbs {
    Limbs() = default;

    ISOBIT_DEVICE explicit Limbs(const uint32_t (&words)[kGridWords]) {
      using platform::multiply_halves;
      using platform::subtract_halves;
      constexpr uint32_t kMinus256 = 0x81008100;
      ISOBIT_UNROLL
      for (int w = 0; w < kGridWords; w += 2) {
        uint32_t biased[2][2];
        ISOBIT_UNROLL
        for (int i = 0; i < 2; ++i) {
          const uint32_t high = multiply_halves(words[w + i], 0x20002000);
          const uint32_t low = subtract_halves(words[w + i], multiply_halves(high, 0x58005800));
          biased[kHigh][i] = subtract_halves(high, kMinus256);
          biased[kLow][i] = subtract_halves(low, kMinus256);
        }
        ISOBIT_UNROLL
        for (int limb = 0; limb < 2; ++limb) {
          bytes[limb][w / 2] = platform::permute_bytes(biased[limb][0], biased[limb][1], 0x6420);
        }
      }
    }

    uint32_t bytes[2][kGridWords / 2];
  };

  ISOBIT_DEVICE static void shift(typename Unit::Sums& wholes) {
    ISOBIT_UNROLL
    for (int i = 0; i < Unit::kRows * Unit::kSums; ++i)
      wholes[i / Unit::kSums][i % Unit::kSums] *= 128;
  }

  ISOBIT_DEVICE void multiply(typename Unit::Sums& wholes, Limb of_rows, const Limbs& column,
                              Limb of_column) const {
    ISOBIT_UNROLL
    for (int first = 0; first < kGridWords / 2; first += Unit::kWords) {
      typename Unit::RowWords a;
      typename Unit::ColumnWords b;
      ISOBIT_UNROLL
      for (int w = 0; w < Unit::kWords; ++w) {
        b[w] = column.bytes[of_column][first + w];
        ISOBIT_UNROLL
        for (int r = 0; r < Unit::kRows; ++r) a[r][w] = rows_[r].bytes[of_rows][first + w];
      }
      Unit::multiply(wholes, a, b);
    }
  }

  Limbs rows_[Unit::kRows];
};

// A float unit takes a whole chunk at once, so its sums start from zero.
template <class Unit>
  requires Unit::kInFloats
class GridProduct<Unit> {
 public:
  ISOBIT_DEVICE explicit GridProduct(const uint32_t (&rows)[Unit::kRows][kGridWords])
      : rows_(rows) {}

  ISOBIT_DEVICE void add_to(float (&sums)[Unit::kRows][Unit::kSums],
                            const uint32_t (&column)[kGridWords]) const {
    Unit::multiply_on_grid(sums, rows_, column);
  }

 private:
  const uint32_t (&rows_)[Unit::kRows][kGridWords];
};

// Calls body(unit), with a float unit if one is wanted and this GPU has one.
template <bool kInFloats, class Body>
ISOBIT_DEVICE void with_grid_unit(const Body& body) {
  if constexpr (kInFloats) {
    platform::with_float_unit(body);
  } else {
    platform::with_matrix_unit(body);
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
