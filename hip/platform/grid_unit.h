// With panel_unit.h, the only float matrix instructions in the library: products of f16 values that
// lie on the grid of numerics/grid.h, one chunk deep, whose sums no unit here can round. The
// simulator fails a step whose operands break that bound.
//
// A unit has the lanes, rows and columns of its int8 kin in matrix.h. A lane's part() is a quarter
// of the chunk, 16 pairs of values. In memory, 8 rows or columns lie as words [pair][8][quarter].
#pragma once

#include <cstdint>

#include "platform/bulk_copy.h"
#include "platform/matrix.h"

#if ISOBIT_SIMULATED
#include "platform/sim/grid_unit.h"
#endif

// CDNA 2 flushes f16 subnormals, RDNA 3 rounds small integers, and RDNA 4 is not known well enough.
#if ISOBIT_AMD_CODE && (defined(__gfx942__) || defined(__gfx950__))
#define ISOBIT_EXACT_MFMA 1
#else
#define ISOBIT_EXACT_MFMA 0
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

inline constexpr int kGridWords = 16;

// A chunk takes eight steps. Step s has pairs 2 s and 2 s + 1 of each quarter.
inline constexpr int kGridSteps = 8;
using GridRows = uint32_t[2][2];  // Of a step: [pair][row].

#if ISOBIT_NVIDIA_CODE || ISOBIT_SIMULATED
struct FloatMmaUnit : MmaUnit {
  static constexpr bool kInFloats = true;

  ISOBIT_DEVICE static void multiply_on_grid(float (&sums)[2][2],
                                             const uint32_t (&rows)[2][kGridWords],
                                             const uint32_t (&column)[kGridWords]) {
    GridRows steps[kGridSteps];
    ISOBIT_UNROLL
    for (int i = 0; i < 2 * kGridWords; ++i) steps[i / 4][i / 2 % 2][i % 2] = rows[i % 2][i / 2];
#if ISOBIT_SIMULATED
    sim::multiply_on_grid({sim::GridInstruction::kMma, &steps[0][0][0], column, &sums[0][0]});
#else
    sums[0][0] = sums[0][1] = sums[1][0] = sums[1][1] = 0;
    ISOBIT_UNROLL
    for (int s = 0; s < kGridSteps; ++s) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
          "{%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])
          : "r"(steps[s][0][0]), "r"(steps[s][0][1]), "r"(steps[s][1][0]), "r"(steps[s][1][1]),
            "r"(column[2 * s]), "r"(column[2 * s + 1]));
    }
#endif
  }
};
#endif

#if ISOBIT_EXACT_MFMA || ISOBIT_SIMULATED
struct FloatMfmaUnit : MfmaUnit {
  static constexpr bool kInFloats = true;

  ISOBIT_DEVICE static void multiply_on_grid(float (&sums)[1][4],
                                             const uint32_t (&rows)[1][kGridWords],
                                             const uint32_t (&column)[kGridWords]) {
#if ISOBIT_SIMULATED
    sim::multiply_on_grid({sim::GridInstruction::kMfma, column, rows[0], sums[0]});
#else
    using Halves = _Float16 __attribute__((ext_vector_type(4)));
    using Floats = float __attribute__((ext_vector_type(4)));
    Floats d = {};
    ISOBIT_UNROLL
    for (int s = 0; s < kGridSteps; ++s) {
      d = __builtin_amdgcn_mfma_f32_16x16x16f16(copy_as<Halves>(&column[2 * s]),
                                                copy_as<Halves>(&rows[0][2 * s]), d, 0, 0, 0);
    }
    __builtin_memcpy(sums[0], &d, sizeof d);
#endif
  }
};
#endif

// Calls body(unit) with this GPU's float unit, or with its int8 one if that is not among these.
template <class Body>
ISOBIT_DEVICE void with_float_unit(const Body& body) {
#if ISOBIT_NVIDIA_CODE
  body(FloatMmaUnit{});
#elif ISOBIT_EXACT_MFMA
  body(FloatMfmaUnit{});
#elif ISOBIT_SIMULATED
  // The int8 units have their turn in variants of their own.
  if (sim::wave_size() == 64) return body(FloatMfmaUnit{});
  body(FloatMmaUnit{});
#else
  with_matrix_unit(body);
#endif
}

#if ISOBIT_BULK_COPY
// Hopper's asynchronous form, for one chunk of 64 rows, as four FloatMmaUnits hold them. An aligned
// run of 128 threads starts it, with rows in registers or in shared memory, and then waits. Until
// then it must leave the operands and the sums alone.
template <int kColumns>
class WideGridUnit {
 public:
  using Sums = float[kColumns / 2];

  // `columns` is in shared memory. Those from `count` on may hold anything, and so may their sums.
  ISOBIT_DEVICE WideGridUnit(Sums& sums, const void* columns, [[maybe_unused]] int count)
#if ISOBIT_SIMULATED
      : step_{sim::GridInstruction::kWgmma, nullptr, static_cast<const uint32_t*>(columns), sums,
              count} {
    __builtin_memset(sums, 0xff, sizeof sums);
  }
#else
      : sums_(sums), columns_(describe(columns)) {
  }
#endif

#if ISOBIT_SIMULATED
  static void settle(GridRows (& /*rows*/)[kGridSteps]) {}
  void start(const GridRows (&rows)[kGridSteps]) { step_.a = &rows[0][0][0]; }
  void start_in_memory(const void* rows) { step_.a_in_memory = static_cast<const uint32_t*>(rows); }
  void wait() const { sim::multiply_on_grid(step_); }

 private:
  sim::GridStep step_;
#else
  // Has the rows in their registers here: neither computed later, nor overwritten earlier.
  ISOBIT_DEVICE static void settle(GridRows (&rows)[kGridSteps]) {
    ISOBIT_UNROLL
    for (int i = 0; i < 4 * kGridSteps; ++i) asm volatile("" : "+r"(rows[i / 4][i / 2 % 2][i % 2]));
  }

  ISOBIT_DEVICE void start(GridRows (&rows)[kGridSteps]) {
    settle(rows);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    ISOBIT_UNROLL
    for (int s = 0; s < kGridSteps; ++s) issue<true>(s, rows[s], 0);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  ISOBIT_DEVICE void start_in_memory(const void* rows) {
    const uint64_t described = describe(rows);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    ISOBIT_UNROLL
    for (int s = 0; s < kGridSteps; ++s) issue<false>(s, {}, described);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  ISOBIT_DEVICE void wait() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    ISOBIT_UNROLL
    for (float& sum : sums_) asm volatile("" : "+f"(sum)::"memory");
  }

 private:
  // The address, and the strides between pairs and between runs of 8, in units of 16 bytes.
  ISOBIT_DEVICE static uint64_t describe(const void* slabs) {
    return uint64_t{128} << 32 | ((shared_address(slabs) >> 4 & 0x3fff) | 8 << 16);
  }

  ISOBIT_DEVICE static uint64_t at_step(uint64_t described, int step) {
    return (described & ~uint64_t{0xffffffff}) | (static_cast<uint32_t>(described) + 16 * step);
  }

  // The operands count as outputs so that they come first, whatever the number of sums.
  template <bool kInRegisters>
  ISOBIT_DEVICE void issue(int step, const GridRows& rows, uint64_t described) {
    uint32_t a[] = {rows[0][0], rows[0][1], rows[1][0], rows[1][1]};
    uint64_t from = at_step(described, step);
    uint64_t columns = at_step(columns_, step);
    int add = step;
#define ISOBIT_SUMS_8 "%7, %8, %9, %10, %11, %12, %13, %14"
#define ISOBIT_SUMS_16 ISOBIT_SUMS_8 ", %15, %16, %17, %18, %19, %20, %21, %22"
#define ISOBIT_SUMS_32                                                            \
  ISOBIT_SUMS_16                                                                  \
  ", %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, " \
  "%38"
#define ISOBIT_SUMS_64                                                                 \
  ISOBIT_SUMS_32                                                                       \
  ", %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, " \
  "%55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70"
#define ISOBIT_BIND_4(i) "+f"(sums_[i]), "+f"(sums_[i + 1]), "+f"(sums_[i + 2]), "+f"(sums_[i + 3])
#define ISOBIT_BIND_8(i) ISOBIT_BIND_4(i), ISOBIT_BIND_4(i + 4)
#define ISOBIT_BIND_16(i) ISOBIT_BIND_8(i), ISOBIT_BIND_8(i + 8)
#define ISOBIT_BIND_32(i) ISOBIT_BIND_16(i), ISOBIT_BIND_16(i + 16)
#define ISOBIT_BIND_64(i) ISOBIT_BIND_32(i), ISOBIT_BIND_32(i + 32)
#define ISOBIT_FORM(n, sums, operands)                                                      \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %6, 0; wgmma.mma_async.sync.aligned.m64n" #n  \
               "k16.f32.f16.f16 {" ISOBIT_SUMS_##sums "}, " operands ";}"                   \
               : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]), "+l"(from), "+l"(columns), \
                 "+r"(add), ISOBIT_BIND_##sums(0)::"memory")
#define ISOBIT_WIDTH(n, sums)                                 \
  if constexpr (kColumns == n && kInRegisters)                \
    ISOBIT_FORM(n, sums, "{%0, %1, %2, %3}, %5, p, 1, 1, 0"); \
  if constexpr (kColumns == n && !kInRegisters) ISOBIT_FORM(n, sums, "%4, %5, p, 1, 1, 0, 0")
    ISOBIT_WIDTH(16, 8);
    ISOBIT_WIDTH(64, 32);
    ISOBIT_WIDTH(128, 64);
    static_assert(kColumns == 16 || kColumns == 64 || kColumns == 128);
  }

  Sums& sums_;
  uint64_t columns_;
#endif
};
#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
