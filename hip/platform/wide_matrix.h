// Hopper's asynchronous form of matrix.h's product, which reads its columns from shared memory and
// leaves the registers' ports to other work. An aligned run of 128 threads calls each function
// together. Every 32 of them hold rows and sums as an MmaUnit does, for 64 columns in groups of 8.
#pragma once

#include <cstdint>

#include "platform/matrix.h"
#include "platform/staging.h"

#if ISOBIT_SIMULATED || defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define ISOBIT_WIDE_UNIT 1
#else
#define ISOBIT_WIDE_UNIT 0
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

#if ISOBIT_WIDE_UNIT
class WideUnit {
 public:
  using Unit = MmaUnit;
  static constexpr int kColumns = 64;
  static constexpr int kGroups = kColumns / MmaUnit::kColumns;
  using Sums = MmaUnit::Sums[kGroups];

  // Of one step's columns: word `word` of what an MmaUnit's lane would hold for a group.
  using Columns = uint32_t[kGroups][MmaUnit::kWords][MmaUnit::kLanes];

  // After writing columns, and before the barrier that hands them over.
  ISOBIT_DEVICE static void publish() {
#if !ISOBIT_SIMULATED
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  }

  // Before the first start(), once its registers are written.
  ISOBIT_DEVICE void begin() {
#if ISOBIT_SIMULATED
    simulated_.begin();
#else
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
  }

  // The sums start from zero unless kAdd. All three must be left alone until wait() and pin().
  template <bool kAdd>
  ISOBIT_DEVICE void start(Sums& sums, const MmaUnit::RowWords& rows, const Columns& columns) {
#if ISOBIT_SIMULATED
    Sums& held = *reinterpret_cast<Sums*>(simulated_.held(sums[0][0], sizeof sums / 4));
    if (!kAdd) __builtin_memset(held, 0, sizeof held);
    for (const auto& row : rows) {
      for (const uint32_t& word : row) simulated_.operand(word);
    }
    for (int g = 0; g < kGroups; ++g) {
      const unsigned lane = threadIdx.x % MmaUnit::kLanes;
      MmaUnit::multiply(
          held[g], rows,
          {simulated_.operand(columns[g][0][lane]), simulated_.operand(columns[g][1][lane])});
    }
#else
    // The address, and the strides between words and between groups, in units of 16 bytes.
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(columns));
    const uint64_t descriptor =
        uint64_t{sizeof columns[0] / 16} << 32 |
        (address / 16 + static_cast<uint32_t>(sizeof columns[0][0] / 16 << 16));
#define ISOBIT_GROUP(c, g) c(sums[g][0][0]), c(sums[g][0][1]), c(sums[g][1][0]), c(sums[g][1][1])
#define ISOBIT_WGMMA(c, add)                                                                       \
  asm volatile(                                                                                    \
      "wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, " \
      "%10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, " \
      "%28, %29, %30, %31}, {%32, %33, %34, %35}, %36, " #add ";"                                  \
      : ISOBIT_GROUP(c, 0), ISOBIT_GROUP(c, 1), ISOBIT_GROUP(c, 2), ISOBIT_GROUP(c, 3),            \
        ISOBIT_GROUP(c, 4), ISOBIT_GROUP(c, 5), ISOBIT_GROUP(c, 6), ISOBIT_GROUP(c, 7)             \
      : "r"(rows[0][0]), "r"(rows[1][0]), "r"(rows[0][1]), "r"(rows[1][1]), "l"(descriptor)        \
      : "memory")
    if constexpr (kAdd) {
      ISOBIT_WGMMA("+r", 1);
    } else {
      ISOBIT_WGMMA("=r", 0);
    }
#undef ISOBIT_WGMMA
#undef ISOBIT_GROUP
#endif
  }

  // After the last start().
  ISOBIT_DEVICE void end() {
#if ISOBIT_SIMULATED
    simulated_.end();
#else
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
  }

  ISOBIT_DEVICE void wait() {
#if ISOBIT_SIMULATED
    simulated_.wait();
#else
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#endif
  }

#if ISOBIT_SIMULATED
 private:
  sim::BackgroundProducts simulated_;
#endif
};
#endif

// Calls body(unit) if this GPU has a wide unit of kColumns columns, and otherwise() if not.
template <int kColumns, class Body, class Otherwise>
ISOBIT_DEVICE void with_wide_unit([[maybe_unused]] const Body& body, const Otherwise& otherwise) {
#if ISOBIT_WIDE_UNIT
  if constexpr (kColumns == WideUnit::kColumns) {
#if ISOBIT_SIMULATED
    if (sim::architecture() != "sm_90") return otherwise();
#endif
    body(WideUnit{});
  } else
#endif
    otherwise();
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
