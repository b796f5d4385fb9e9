// The GPU's conversions between f32 and the 16-bit formats. A struct has a function only where the
// instruction gives the bits of numerics/formats.h. Kernels use them through device/convert.h.
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// `x`, with its origin hidden from AMD's compiler.
ISOBIT_DEVICE float without_origin(float x) {
#if ISOBIT_AMD_CODE
  asm("" : "+v"(x));
#endif
  return x;
}

struct F16Instructions {
#if ISOBIT_NVIDIA_CODE
  // There is no `round`: when the scalar cvt's result is stored as a byte, ptxas 13.0 converts the
  // number to an integer (F2I) instead of taking its low bits.
  ISOBIT_DEVICE static uint32_t round_pair(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }

  ISOBIT_DEVICE static float widen(uint16_t bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#elif ISOBIT_AMD_CODE
  // The instruction would keep a NaN's payload.
  ISOBIT_DEVICE static uint16_t round(float x, uint16_t nan) {
    // Otherwise clang merges a preceding multiply into v_fma_mixlo_f16, which turns -0 into +0.
    x = without_origin(x);
    return x != x ? nan : __builtin_bit_cast(uint16_t, static_cast<_Float16>(x));
  }

  ISOBIT_DEVICE static float widen(uint16_t bits) {
    // Otherwise the conversion goes into a v_fma_mix instruction.
    return without_origin(static_cast<float>(__builtin_bit_cast(_Float16, bits)));
  }
#endif
};

struct BF16Instructions {
#if ISOBIT_NVIDIA_CODE
  ISOBIT_DEVICE static uint32_t round_pair(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
