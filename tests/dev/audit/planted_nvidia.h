// NVIDIA's instructions for planted.hip.
#pragma once

#define UNARY(name, instruction)           \
  ISOBIT_DEVICE float name(float x) {      \
    asm(instruction " %0, %0;" : "+f"(x)); \
    return x;                              \
  }
UNARY(approximate_exp2, "ex2.approx.f32")
UNARY(approximate_sqrt, "sqrt.approx.f32")
UNARY(approximate_reciprocal, "rcp.approx.f32")

ISOBIT_DEVICE void multiply_flushing(float* x) {
  asm("mul.rn.ftz.f32 %0, %0, %1;" : "+f"(x[0]) : "f"(x[1]));
}

ISOBIT_DEVICE void mixed_fma(float* x) {
#if __CUDA_ARCH__ >= 1000
  const auto* halves = reinterpret_cast<const uint16_t*>(x);
  asm("fma.rn.f32.f16 %0, %1, %2, %0;" : "+f"(x[1]) : "h"(halves[0]), "h"(halves[1]));
#else
  x[0] = 0;
#endif
}

ISOBIT_DEVICE void multiply_floats(float* x) {
  const auto* words = reinterpret_cast<const uint32_t*>(x);
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+f"(x[0]), "+f"(x[1]), "+f"(x[2]), "+f"(x[3])
      : "r"(words[4]), "r"(words[5]), "r"(words[6]));
}

ISOBIT_DEVICE void multiply_integers(int* n) {
  asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+r"(n[0]), "+r"(n[1]), "+r"(n[2]), "+r"(n[3])
      : "r"(n[4]), "r"(n[5]), "r"(n[6]));
  n[7] = __dp4a(n[4], n[5], n[6]);
}

ISOBIT_DEVICE uint8_t low_byte_of_half(float x) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return static_cast<uint8_t>(half);
}

PLANT(early_dequantize, isobit::platform::let_next_kernel_warm_up(); x[0] = 1);
PLANT(early_product, isobit::platform::let_next_kernel_warm_up(); x[0] = 1);
PLANT(contraction, asm("mul.f32 %0, %0, %1;" : "+f"(x[0]) : "f"(x[1])));
PLANT(half_byte, reinterpret_cast<uint8_t*>(n)[0] = low_byte_of_half(x[0]));
