// The vendors' int8 matrix instructions, D += A B, on each lane's registers.
#pragma once

#include <cstdint>

namespace isobit::sim {

enum class Instruction {
  kMma16x8x32,    // mma.sync.aligned.m16n8k32, from sm_80 on.
  kMfma16x16x16,  // v_mfma_i32_16x16x16i8, CDNA 2.
  kMfma16x16x32,  // v_mfma_i32_16x16x32_i8, CDNA 3 and 4.
  kWmmaGfx11,     // v_wmma_i32_16x16x16_iu8 in waves of 32, RDNA 3.
  kWmmaGfx12,     // Likewise, RDNA 4.
};

struct MatrixRegisters {
  const uint32_t* a;
  const uint32_t* b;
  int32_t* d;
};

// Every lane of the wave must call it, with the same instruction.
void multiply(Instruction instruction, const MatrixRegisters& registers);

}  // namespace isobit::sim
