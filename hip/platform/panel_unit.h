// Hopper's f16 matrix instructions on operands that threads have copied row by row, under the bound
// of grid_unit.h. An aligned run of 128 threads multiplies 64 rows.
//
// A lane has rows 16 * warp + lane / 4 and 8 more. Of every 8 columns it has the pair lane % 4.
#pragma once

#include <cstdint>

#include "platform/bulk_copy.h"
#include "platform/memory.h"
#include "platform/staging.h"

#if ISOBIT_SIMULATED
#include "platform/sim/grid_unit.h"
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

inline constexpr int kPanelWidth = 64;

// kLines of 64 values in shared memory, a multiple of 1024 bytes from its start.
template <int kLines>
struct Panel {
  Vector lines[kLines][8];

  // Swizzled, so that neither a line nor a column falls in one bank.
  ISOBIT_DEVICE Vector& at(unsigned line, unsigned vector) {
    return lines[line][vector ^ line % 8];
  }
};

#if ISOBIT_BULK_COPY

template <int kColumns>
using PanelSums = float[kColumns / 8][2][2];  // [columns / 8][row][column % 2].
using PanelRows = uint32_t[16][2];            // Pairs of values, laid out likewise.

#if !ISOBIT_SIMULATED
// The address, the stride between panels and that between runs of 8 lines, in units of 16 bytes.
ISOBIT_DEVICE uint64_t describe_panel(uint32_t address) {
  return (uint64_t{1} << 62 | uint64_t{64} << 32) | (address | 1024 << 16);
}

ISOBIT_DEVICE void begin_panel_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <class Sums>
ISOBIT_DEVICE void await_panel_products(Sums& sums) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

// A first step ignores what its sums held, so they are only outputs there.
#define ISOBIT_PANEL_4(c, i) c(sums[i][0][0]), c(sums[i][0][1]), c(sums[i][1][0]), c(sums[i][1][1])
#define ISOBIT_PANEL_16(c, i) \
  ISOBIT_PANEL_4(c, i), ISOBIT_PANEL_4(c, i + 1), ISOBIT_PANEL_4(c, i + 2), ISOBIT_PANEL_4(c, i + 3)
#define ISOBIT_PANEL_32(c) ISOBIT_PANEL_16(c, 0), ISOBIT_PANEL_16(c, 4)
#define ISOBIT_PANEL_64(c) ISOBIT_PANEL_32(c), ISOBIT_PANEL_16(c, 8), ISOBIT_PANEL_16(c, 12)
#define ISOBIT_PLACES_32                                                                       \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define ISOBIT_PLACES_64                                                                    \
  ISOBIT_PLACES_32                                                                          \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, " \
  "%49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define ISOBIT_PANEL_FORM(n, count, c, adds, before, after, ...)                                \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" ISOBIT_PLACES_##count \
               "}, " before ", " adds ", 1, 1, " after ";"                                      \
               : ISOBIT_PANEL_##count(c)                                                        \
               : __VA_ARGS__                                                                    \
               : "memory")
#define ISOBIT_PANEL_STEP(first, n, count, ...)          \
  if (first) {                                           \
    ISOBIT_PANEL_FORM(n, count, "=f", "0", __VA_ARGS__); \
  } else {                                               \
    ISOBIT_PANEL_FORM(n, count, "+f", "1", __VA_ARGS__); \
  }
#endif

// The products of 64 rows with 128 lines, both kPanels wide.
template <int kPanels>
ISOBIT_DEVICE void multiply_by_lines(PanelSums<128>& sums, const Panel<64> (&rows)[kPanels],
                                     const Panel<128> (&lines)[kPanels]) {
#if ISOBIT_SIMULATED
  sim::multiply_panels({rows, nullptr, lines, kPanels, reinterpret_cast<float*>(&sums)});
#else
  const uint32_t a = shared_address(rows) >> 4;
  const uint32_t b = shared_address(lines) >> 4;
  begin_panel_products();
  ISOBIT_UNROLL
  for (int step = 0; step < 4 * kPanels; ++step) {
    const uint64_t from = describe_panel(a) + (step / 4 * 512 + step % 4 * 2);
    const uint64_t by = describe_panel(b) + (step / 4 * 1024 + step % 4 * 2);
    ISOBIT_PANEL_STEP(step == 0, 128, 64, "%64, %65", "0, 0", "l"(from), "l"(by))
  }
  await_panel_products(sums);
#endif
}

// For each of 64 rows, the sum of 128 lines with the row's values as their weights.
template <int kPanels>
ISOBIT_DEVICE void add_up_lines(PanelSums<kPanelWidth * kPanels>& sums, PanelRows& rows,
                                const Panel<128> (&lines)[kPanels]) {
#if ISOBIT_SIMULATED
  sim::multiply_panels({nullptr, reinterpret_cast<const uint32_t*>(&rows), lines, kPanels,
                        reinterpret_cast<float*>(&sums)});
#else
  const uint32_t b = shared_address(lines) >> 4;
  pin(rows);
  begin_panel_products();
  ISOBIT_UNROLL
  for (int step = 0; step < 8; ++step) {
    const uint64_t by = describe_panel(b) + 128 * step;
#define ISOBIT_PANEL_OPERANDS                                                 \
  "r"(rows[2 * step][0]), "r"(rows[2 * step][1]), "r"(rows[2 * step + 1][0]), \
      "r"(rows[2 * step + 1][1]), "l"(by)
    if constexpr (kPanels == 1) {
      ISOBIT_PANEL_STEP(step == 0, 64, 32, "{%32, %33, %34, %35}, %36", "1", ISOBIT_PANEL_OPERANDS)
    } else {
      static_assert(kPanels == 2);
      ISOBIT_PANEL_STEP(step == 0, 128, 64, "{%64, %65, %66, %67}, %68", "1", ISOBIT_PANEL_OPERANDS)
    }
  }
  await_panel_products(sums);
  pin(rows);
#endif
}

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
