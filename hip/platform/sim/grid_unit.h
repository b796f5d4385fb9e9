// The vendors' f16 matrix instructions, for one chunk, and their arithmetic on pairs of f16 values.
#pragma once

#include <cstdint>

namespace isobit::sim {

enum class GridInstruction {
  kMma,    // Eight of mma.sync.aligned.m16n8k16.
  kWgmma,  // Eight of wgmma.mma_async.m64nNk16, with B in shared memory and no swizzle.
  kMfma,   // Eight of v_mfma_f32_16x16x16_f16.
};

// D = A B. Registers are those of the eight instructions, one after another.
struct GridStep {
  GridInstruction instruction;
  const uint32_t* a;
  const uint32_t* b;
  float* d;
  int columns = 0;                        // Of wgmma: those whose operands are defined.
  const uint32_t* a_in_memory = nullptr;  // Of wgmma, in place of `a`.
};

// Every lane of the wave must call it. It fails the kernel if any unit could round a sum.
void multiply_on_grid(const GridStep& step);

// A run of wgmma.mma_async.m64nNk16 whose operands in shared memory have the 128-byte swizzle.
struct PanelStep {
  const void* a;         // Panels of 64 rows, or null.
  const uint32_t* held;  // In place of `a`: 128 deep, in registers. Then B is transposed.
  const void* b;         // Panels of 128 lines.
  int panels;            // Side by side along the depth, or if B is transposed along its columns.
  float* d;
};

// Likewise.
void multiply_panels(const PanelStep& step);

uint32_t multiply_halves(uint32_t a, uint32_t b);
// The sum must fit a double, as it does for values on the grid.
uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c);
uint32_t subtract_halves(uint32_t a, uint32_t b);

}  // namespace isobit::sim
