// An instruction of AVX-512 VNNI, for code that is compiled for plain AVX-512 and asks the
// processor before it calls.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>

namespace isobit::platform {

// Adds each lane's two products of 16-bit integers to its sum.
__attribute__((target("avx512f"), always_inline)) inline __m512i add_pair_products(__m512i sum,
                                                                                   __m512i a,
                                                                                   __m512i b) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

}  // namespace isobit::platform
#endif
