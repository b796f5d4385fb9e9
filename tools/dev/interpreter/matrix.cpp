// Matrix instructions: D = A B + C, with 16 rows and 16 columns.
//
// Lane l holds row l % 16 of A and column l % 16 of B. Each run of 16 lanes has the next part of
// the depth, except on RDNA 3, where both runs have all of it. Lane l holds column l % 16 of C and
// D, with a row in each register.
//
// How the hardware rounds a float sum is not modelled. A product that could round fails instead.
#include <algorithm>
#include <cmath>

#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

constexpr int kSide = 16;
constexpr int kMaxDepth = 64;

struct MatrixShape {
  std::string_view names;
  int depth;
  bool in_floats;
};

constexpr MatrixShape kShapes[] = {
    {"v_mfma_i32_16x16x16i8 v_wmma_i32_16x16x16_iu8", 16, false},
    {"v_mfma_i32_16x16x32_i8", 32, false},
    {"v_mfma_i32_16x16x64_i8", 64, false},
    {"v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16_f16 v_wmma_f32_16x16x16_f16", 16, true},
    {"v_mfma_f32_16x16x32_f16", 32, true},
};

// By depth, and then by row of A or column of B.
using Factor = float[kMaxDepth][kSide];
template <class T>
using Square = T[kSide][kSide];

// f32 holds every sum of 64 products of bytes, so that both kinds of instruction can use it.
void multiply(const Factor& a, const Factor& b, int depth, Square<float>& sums) {
  for (int i = 0; i < kSide; ++i) {
    float row[kSide] = {};
    for (int k = 0; k < depth; ++k) {
#pragma omp simd
      for (int j = 0; j < kSide; ++j) row[j] += a[k][i] * b[k][j];
    }
    std::copy_n(row, kSide, sums[i]);
  }
}

// The greatest power of two that divides `x`. Every one divides 0.
float lowest_bit(float x) {
  const u32 bits = bits_of(std::abs(x));
  const float lowest = std::abs(x) - from_bits<float>(bits & (bits - 1));
  return x == 0 ? INFINITY : (bits & 0x7fffff) == 0 ? std::abs(x) : lowest;
}

// What the bound needs to know of each row of A, or each column of B.
struct Magnitudes {
  static constexpr float kLeastNormal = 0x1p-14F;

  Magnitudes(const Factor& factor, int depth) {
    std::fill_n(step, kSide, INFINITY);
    for (int k = 0; k < depth; ++k) {
#pragma omp simd
      for (int i = 0; i < kSide; ++i) {
        const float size = sizes[k][i] = std::abs(factor[k][i]);
        step[i] = std::min(step[i], lowest_bit(size));
        largest[i] = std::max(largest[i], size);
        subnormal[i] = size > 0 && size < kLeastNormal ? kLeastNormal : subnormal[i];
      }
    }
  }

  Factor sizes;
  float step[kSide];
  float largest[kSide] = {};
  float subnormal[kSide] = {};  // The size that its exponent claims, if there is one.
};

// No order of additions can round if all terms are multiples of one step, and their magnitudes
// total less than 2^24 steps. Units align terms by their exponents, so those must fit as well.
void check_bound(const Factor& a, const Factor& b, const Square<u32>& c, int depth,
                 Generation generation) {
  const Magnitudes rows(a, depth);
  const Magnitudes columns(b, depth);
  Square<float> totals;
  multiply(rows.sizes, columns.sizes, depth, totals);
  int broken = 0;
  float subnormal = 0;
  for (int i = 0; i < kSide; ++i) {
    subnormal += rows.subnormal[i] + columns.subnormal[i];
    for (int j = 0; j < kSide; ++j) {
      const auto start = from_bits<float>(c[i][j]);
      const float limit = 0x1p24F * std::min(rows.step[i] * columns.step[j], lowest_bit(start));
      const float claimed =
          std::max(rows.subnormal[i] * columns.largest[j], rows.largest[i] * columns.subnormal[j]);
      broken += totals[i][j] + std::abs(start) < limit && claimed <= limit ? 0 : 1;
    }
  }
  if (generation == Generation::kCdna2 && subnormal != 0) fail("CDNA 2 flushes subnormal operands");
  if (broken != 0) fail("the operands break the bound within which no unit can round");
}

struct Product {
  Generation generation;
  MatrixShape shape;
  int d, a, b;
  Operand c;
  u32 signs;  // Bits 0 and 1: whether A's and B's bytes are signed.

  void read_factor(Wave& wave, int first, bool is_signed, Factor& factor) const {
    const int per_word = shape.in_floats ? 2 : 4;
    const int parts = generation == Generation::kRdna3 ? 1 : wave.lanes / kSide;
    const int words = shape.depth / parts / per_word;
    const i32 sign = is_signed ? 0x80 : 0;
    for (int k = 0; k < shape.depth; ++k) {
      const u32* row = wave.row(first + k / per_word % words) + k / per_word / words * kSide;
      if (parts == 1 && k % per_word == 0 && !std::equal(row, row + kSide, row + kSide)) {
        fail("the halves of the wave hold different operands");
      }
      if (shape.in_floats) {
        for (int i = 0; i < kSide; ++i) factor[k][i] = from_bits<f16>(row[i] >> k % 2 * 16);
      } else {
#pragma omp simd
        for (int i = 0; i < kSide; ++i) {
          factor[k][i] =
              static_cast<float>((from_bits<i32>(row[i] >> k % 4 * 8 & 0xff) ^ sign) - sign);
        }
      }
    }
  }

  // The 16 lanes of one register that hold a row of C or D.
  u32* row_of_sums(Wave& wave, int first, int i) const {
    if (generation == Generation::kRdna3) return wave.row(first + i / 2) + i % 2 * kSide;
    const int registers = kSide * kSide / wave.lanes;
    return wave.row(first + i % registers) + i / registers * kSide;
  }

  void operator()(Wave& wave) const {
    if (wave.exec() != wave.every_lane()) fail("a matrix instruction has inactive lanes");
    Factor left;
    Factor right;
    read_factor(wave, a, (signs & 1) != 0, left);
    read_factor(wave, b, (signs & 2) != 0, right);
    Square<u32> start;
    for (int i = 0; i < kSide; ++i) {
      if (c.file == Operand::File::kVector) {
        std::copy_n(row_of_sums(wave, c.index, i), kSide, start[i]);
      } else {
        std::fill_n(start[i], kSide, c.read(wave));
      }
    }
    if (shape.in_floats) check_bound(left, right, start, shape.depth, generation);
    Square<float> sums;
    multiply(left, right, shape.depth, sums);
    for (int i = 0; i < kSide; ++i) {
      u32* row = row_of_sums(wave, d, i);
      for (int j = 0; j < kSide; ++j) {
        row[j] = shape.in_floats ? bits_of(from_bits<float>(start[i][j]) + sums[i][j])
                                 : start[i][j] + static_cast<i32>(sums[i][j]);
      }
    }
  }
};

}  // namespace

Step decode_matrix(Statement& statement) {
  const MatrixShape* shape = std::ranges::find_if(
      kShapes, [&](const MatrixShape& one) { return is_one_of(statement.name, one.names); });
  if (shape == std::end(kShapes)) return {};
  if (shape->in_floats && statement.generation == Generation::kRdna3) {
    fail("RDNA 3's float matrix unit rounds even small integers");
  }
  const bool has_signs = statement.name.ends_with("iu8");
  return Product{statement.generation,
                 *shape,
                 statement.vector(0),
                 statement.vector(1),
                 statement.vector(2),
                 parse_operand(statement.operands.at(3), Type::k32),
                 has_signs ? statement.take_bits("neg_lo") : 3};
}

}  // namespace isobit::interpreter
