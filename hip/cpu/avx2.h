// The CPU back end's vector instructions, chosen at run time. Every use has a portable twin with
// the same bits.
#pragma once

#include <atomic>

namespace isobit::platform {

// Tests clear this to reach the portable code.
inline std::atomic<bool> avx2_allowed{true};

}  // namespace isobit::platform

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#include <type_traits>

#include "numerics/formats.h"

#define ISOBIT_HAS_AVX2 1
// Marks a function that may be called only when use_avx2() holds.
#define ISOBIT_AVX2 __attribute__((target("avx2,f16c,fma")))

namespace isobit::platform {

inline bool use_avx2() {
  static const bool present = [] {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;
  }();
  return present && avx2_allowed.load(std::memory_order_relaxed);
}

// Format::round of eight values, for a 16-bit format.
template <class Format>
ISOBIT_AVX2 inline __m128i round_eight(__m256 x) {
  static_assert(sizeof(typename Format::Bits) == 2);
  const __m256 is_nan = _mm256_cmp_ps(x, x, _CMP_UNORD_Q);
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(numerics::F32::kNaN));
    return _mm256_cvtps_ph(_mm256_blendv_ps(x, nan, is_nan), _MM_FROUND_TO_NEAREST_INT);
  } else {
    const __m256i bits = _mm256_castps_si256(x);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i sum = _mm256_add_epi32(_mm256_add_epi32(bits, odd), _mm256_set1_epi32(0x7fff));
    const __m256i wide = _mm256_blendv_epi8(
        _mm256_srli_epi32(sum, 16), _mm256_set1_epi32(Format::kNaN), _mm256_castps_si256(is_nan));
    return _mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
  }
}

// Rounds eight values and stores them at any address.
template <class Format>
ISOBIT_AVX2 inline void store_eight(void* address, __m256 x) {
  if constexpr (std::is_same_v<Format, numerics::F32>) {
    const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(Format::kNaN));
    _mm256_storeu_si256(
        static_cast<__m256i_u*>(address),
        _mm256_castps_si256(_mm256_blendv_ps(x, nan, _mm256_cmp_ps(x, x, _CMP_UNORD_Q))));
  } else {
    _mm_storeu_si128(static_cast<__m128i_u*>(address), round_eight<Format>(x));
  }
}

}  // namespace isobit::platform
#else
#define ISOBIT_HAS_AVX2 0
#endif
