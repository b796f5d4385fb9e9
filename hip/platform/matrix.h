// Products of signed bytes, summed exactly in 32 bits, on the GPU's matrix instructions.
//
// A unit is a group of kLanes lanes that multiplies 16 rows by kColumns columns, 32 deep. A lane
// supplies part() of the depth of its kRows rows and of column(). It gets back the sums of those
// same rows with kSums columns, kSumStep apart from first_sum(). Both operands are cut into parts
// alike and the sums are exact, so the order of bytes along the depth does not matter.
#pragma once

#include <cstdint>

#include "platform/target.h"

#if ISOBIT_SIMULATED
#include "platform/sim/matrix.h"
#endif

#if ISOBIT_AMD_CODE && (defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__))
#define ISOBIT_MFMA 1
#else
#define ISOBIT_MFMA 0
#endif
#if ISOBIT_AMD_CODE && defined(__GFX11__)
#define ISOBIT_WMMA 11
#elif ISOBIT_AMD_CODE && (defined(__gfx1200__) || defined(__gfx1201__))
#define ISOBIT_WMMA 12
#else
#define ISOBIT_WMMA 0
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

inline constexpr int kUnitRows = 16;
inline constexpr int kUnitDepth = 32;

// `sum` plus the products of four pairs of signed bytes.
ISOBIT_DEVICE int32_t dot_bytes(uint32_t a, uint32_t b, int32_t sum) {
#if ISOBIT_NVIDIA_CODE
  return __dp4a(static_cast<int>(a), static_cast<int>(b), sum);
#elif ISOBIT_MFMA
  return __builtin_amdgcn_sdot4(static_cast<int>(a), static_cast<int>(b), sum, false);
#elif ISOBIT_WMMA
  return __builtin_amdgcn_sudot4(true, static_cast<int>(a), true, static_cast<int>(b), sum, false);
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  }
  return sum;
#endif
}

ISOBIT_DEVICE uint32_t dot_unsigned_bytes(uint32_t a, uint32_t b, uint32_t sum) {
#if ISOBIT_NVIDIA_CODE
  return __dp4a(a, b, sum);
#elif ISOBIT_MFMA || ISOBIT_WMMA
  return __builtin_amdgcn_udot4(a, b, sum, false);
#else
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 0xff) * (b >> shift & 0xff);
  return sum;
#endif
}

template <int Lanes, int Columns, int Rows, int Parts, int SumStep = 1>
struct UnitShape {
  static constexpr int kLanes = Lanes;
  static constexpr int kColumns = Columns;
  static constexpr int kRows = Rows;  // A lane's rows are kUnitRows / kRows apart.
  static constexpr int kParts = Parts;
  static constexpr int kWords = kUnitDepth / 4 / kParts;
  static constexpr int kSums = kUnitRows * kColumns / kLanes / kRows;
  static constexpr int kSumStep = SumStep;

  using Sums = int32_t[kRows][kSums];
  using RowWords = uint32_t[kRows][kWords];
  using ColumnWords = uint32_t[kWords];
};

// The fallback, for every GPU: a lane has one whole row and one whole column.
struct DotUnit : UnitShape<32, 2, 1, 1> {
  ISOBIT_DEVICE static int first_row(int lane) { return lane % 16; }
  ISOBIT_DEVICE static int part(int /*lane*/) { return 0; }
  ISOBIT_DEVICE static int column(int lane) { return lane / 16; }
  ISOBIT_DEVICE static int first_sum(int lane) { return lane / 16; }

  ISOBIT_DEVICE static void multiply(Sums& sums, const RowWords& rows, const ColumnWords& column) {
    ISOBIT_UNROLL
    for (int k = 0; k < kWords; ++k) sums[0][0] = dot_bytes(rows[0][k], column[k], sums[0][0]);
  }
};

#if ISOBIT_NVIDIA_CODE || ISOBIT_SIMULATED
struct MmaUnit : UnitShape<32, 8, 2, 4> {
  ISOBIT_DEVICE static int first_row(int lane) { return lane / 4; }
  ISOBIT_DEVICE static int part(int lane) { return lane % 4; }
  ISOBIT_DEVICE static int column(int lane) { return lane / 4; }
  ISOBIT_DEVICE static int first_sum(int lane) { return lane % 4 * 2; }

  ISOBIT_DEVICE static void multiply(Sums& sums, const RowWords& rows, const ColumnWords& column) {
    const uint32_t a[] = {rows[0][0], rows[1][0], rows[0][1], rows[1][1]};
#if ISOBIT_SIMULATED
    sim::multiply(sim::Instruction::kMma16x8x32, {a, column, &sums[0][0]});
#else
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0][0]), "+r"(sums[0][1]), "+r"(sums[1][0]), "+r"(sums[1][1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(column[0]), "r"(column[1]));
#endif
  }
};
#endif

#if ISOBIT_AMD_CODE
template <int kCount>
using Registers = int32_t __attribute__((ext_vector_type(kCount)));

template <class To, class From>
ISOBIT_DEVICE To copy_as(const From* words) {
  To to;
  __builtin_memcpy(&to, words, sizeof to);
  return to;
}
#endif

// AMD's instructions give a lane sums of its own B operand, so there the rows are B.
template <int Lanes, int Parts, int SumStep = 1>
struct AmdShape : UnitShape<Lanes, 16, 1, Parts, SumStep> {
  ISOBIT_DEVICE static int first_row(int lane) { return lane % 16; }
  ISOBIT_DEVICE static int part(int lane) { return lane / 16 % Parts; }
  ISOBIT_DEVICE static int column(int lane) { return lane % 16; }
  ISOBIT_DEVICE static int first_sum(int lane) {
    return lane / 16 * (SumStep == 1 ? AmdShape::kSums : 1);
  }
};

#if ISOBIT_MFMA || ISOBIT_SIMULATED
struct MfmaUnit : AmdShape<64, 4> {
  ISOBIT_DEVICE static void multiply(Sums& sums, const RowWords& rows, const ColumnWords& column) {
#if ISOBIT_SIMULATED
    if (sim::architecture() == "gfx90a") {
      for (int k = 0; k < 2; ++k) {
        sim::multiply(sim::Instruction::kMfma16x16x16, {&column[k], &rows[0][k], sums[0]});
      }
    } else {
      sim::multiply(sim::Instruction::kMfma16x16x32, {column, rows[0], sums[0]});
    }
#else
    auto d = copy_as<Registers<4>>(sums[0]);
#if defined(__gfx90a__)
    d = __builtin_amdgcn_mfma_i32_16x16x16i8(column[0], rows[0][0], d, 0, 0, 0);
    d = __builtin_amdgcn_mfma_i32_16x16x16i8(column[1], rows[0][1], d, 0, 0, 0);
#else
    d = __builtin_amdgcn_mfma_i32_16x16x32_i8(copy_as<int64_t>(column), copy_as<int64_t>(rows[0]),
                                              d, 0, 0, 0);
#endif
    __builtin_memcpy(sums[0], &d, sizeof d);
#endif
  }
};
#endif

#if ISOBIT_WMMA || ISOBIT_SIMULATED
// On gfx11 both halves of the wave hold the whole of both operands.
template <int kGeneration,
          class Shape = AmdShape<32, kGeneration == 11 ? 1 : 2, kGeneration == 11 ? 2 : 1>>
struct WmmaUnit : Shape {
  ISOBIT_DEVICE static void multiply(typename Shape::Sums& sums,
                                     const typename Shape::RowWords& rows,
                                     const typename Shape::ColumnWords& column) {
    constexpr int kHalf = Shape::kWords / 2;
    ISOBIT_UNROLL
    for (int k = 0; k < Shape::kWords; k += kHalf) {
#if ISOBIT_SIMULATED
      sim::multiply(kGeneration == 11 ? sim::Instruction::kWmmaGfx11 : sim::Instruction::kWmmaGfx12,
                    {&column[k], &rows[0][k], sums[0]});
#else
      const auto a = copy_as<Registers<kHalf>>(&column[k]);
      const auto b = copy_as<Registers<kHalf>>(&rows[0][k]);
      auto d = copy_as<Registers<8>>(sums[0]);
#if ISOBIT_WMMA == 11
      d = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, d, false);
#else
      d = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, d, false);
#endif
      __builtin_memcpy(sums[0], &d, sizeof d);
#endif
    }
  }
};
#endif

// Calls body(unit) with this GPU's fastest unit. Every lane of a unit must call multiply together.
template <class Body>
ISOBIT_DEVICE void with_matrix_unit(const Body& body) {
#if ISOBIT_NVIDIA_CODE
  body(MmaUnit{});
#elif ISOBIT_MFMA
  body(MfmaUnit{});
#elif ISOBIT_WMMA
  body(WmmaUnit<ISOBIT_WMMA>{});
#elif ISOBIT_SIMULATED
  if (sim::wave_size() == 64) return body(MfmaUnit{});
  if (sim::architecture().starts_with("gfx11")) return body(WmmaUnit<11>{});
  if (sim::architecture().starts_with("gfx12")) return body(WmmaUnit<12>{});
  body(MmaUnit{});
#else
  body(DotUnit{});
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
