// Compiles a header of vector code once for each CPU target, and chooses among the results.
//
//   #define ISOBIT_VECTOR_CODE "ops/lut/cpu_decode.h"
//   #include "cpu/each_target.h"
//   ...
//   ISOBIT_FOR_CPU_TARGET(decode<Out, Source>)(source, begin, end, out);  // In isobit::lut.
//
// A source file does this once. cpu/vector.h shows what the header looks like.
#pragma once

#include "cpu/target.h"

// The same few targets whatever the compiler's flags and Highway's version: each one costs build
// time, and is one more to test.
#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_EMU128
#define HWY_DISABLED_TARGETS ~(HWY_EMU128 | HWY_AVX2 | HWY_AVX3)
#define HWY_DISABLE_PCLMUL_AES
#elif defined(__aarch64__)
#define HWY_COMPILE_ONLY_STATIC
// Highway then asks GCC for no instructions beyond the baseline, which has NEON.
#define TOOLCHAIN_MISS_SYS_AUXV_H
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#define HWY_COMPILE_ONLY_EMU128
#endif
// Before GCC 12.3 Highway would fall back to one lane, for a bug in MulHigh. So do not use MulHigh.
#define HWY_BROKEN_EMU128 0
// Its assertions call into libhwy.so.
#define HWY_IS_DEBUG_BUILD 0

#define HWY_TARGET_INCLUDE ISOBIT_VECTOR_CODE
#include <hwy/foreach_target.h>

#include ISOBIT_VECTOR_CODE

// The current target's build of a function of the vector code, from the namespace that encloses it.
#if defined(__x86_64__)
#define ISOBIT_FOR_CPU_TARGET(...)                                                           \
  (::isobit::simd::current_target() == ::isobit::simd::Target::kAvx512 ? N_AVX3::__VA_ARGS__ \
   : ::isobit::simd::current_target() == ::isobit::simd::Target::kAvx2 ? N_AVX2::__VA_ARGS__ \
                                                                       : N_EMU128::__VA_ARGS__)
#else
#define ISOBIT_FOR_CPU_TARGET(...) (HWY_NAMESPACE::__VA_ARGS__)
#endif
