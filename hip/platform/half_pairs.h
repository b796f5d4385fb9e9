// IEEE arithmetic on the two f16 values of a word, to nearest even and with subnormals kept. The
// operands and the results must be finite.
#pragma once

#include <cstdint>

#include "platform/target.h"

#if ISOBIT_SIMULATED
#include "platform/sim/grid_unit.h"
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

#if ISOBIT_AMD_CODE
using HalfPair = _Float16 __attribute__((ext_vector_type(2)));
#endif

ISOBIT_DEVICE uint32_t multiply_halves(uint32_t a, [[maybe_unused]] uint32_t b) {
#if ISOBIT_NVIDIA_CODE
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
#elif ISOBIT_AMD_CODE
  a = __builtin_bit_cast(uint32_t,
                         __builtin_bit_cast(HalfPair, a) * __builtin_bit_cast(HalfPair, b));
#elif ISOBIT_SIMULATED
  a = sim::multiply_halves(a, b);
#endif
  return a;
}

// a * b + c, rounded once.
ISOBIT_DEVICE uint32_t multiply_add_halves(uint32_t a, [[maybe_unused]] uint32_t b,
                                           [[maybe_unused]] uint32_t c) {
#if ISOBIT_NVIDIA_CODE
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
#elif ISOBIT_AMD_CODE
  a = __builtin_bit_cast(uint32_t, __builtin_elementwise_fma(__builtin_bit_cast(HalfPair, a),
                                                             __builtin_bit_cast(HalfPair, b),
                                                             __builtin_bit_cast(HalfPair, c)));
#elif ISOBIT_SIMULATED
  a = sim::multiply_add_halves(a, b, c);
#endif
  return a;
}

ISOBIT_DEVICE uint32_t subtract_halves(uint32_t a, [[maybe_unused]] uint32_t b) {
#if ISOBIT_NVIDIA_CODE
  asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
#elif ISOBIT_AMD_CODE
  a = __builtin_bit_cast(uint32_t,
                         __builtin_bit_cast(HalfPair, a) - __builtin_bit_cast(HalfPair, b));
#elif ISOBIT_SIMULATED
  a = sim::subtract_halves(a, b);
#endif
  return a;
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
