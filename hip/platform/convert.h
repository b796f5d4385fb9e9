// The conversions of numerics/formats.h, by hardware instruction where that gives the same bits.
#pragma once

#include <cstdint>
#include <type_traits>

#include "numerics/formats.h"
#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

#if ISOBIT_NVIDIA_CODE
// These instructions produce our NaN themselves.
template <class Format>
ISOBIT_DEVICE uint32_t convert_pair(float low, float high) {
  uint32_t pair;
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}
#endif

template <class Format>
ISOBIT_DEVICE typename Format::Bits round_to(float x) {
#if ISOBIT_NVIDIA_CODE
  // Not the scalar cvt: when its result is stored as a byte, ptxas 13.0 converts the number to an
  // integer (F2I) instead of taking its low bits.
  if constexpr (sizeof(typename Format::Bits) == 2) {
    return static_cast<uint16_t>(convert_pair<Format>(x, 0));
  }
#elif ISOBIT_AMD_CODE
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    // Hides where x came from. Otherwise clang merges a preceding multiply into
    // v_fma_mixlo_f16, which turns -0 into +0.
    asm("" : "+v"(x));
    return x != x ? Format::kNaN : __builtin_bit_cast(uint16_t, static_cast<_Float16>(x));
  }
#endif
  return Format::round(x);
}

// Two values of a 16-bit format in one word, `low` at the lower address.
template <class Format>
ISOBIT_DEVICE uint32_t round_pair_to(float low, float high) {
  static_assert(sizeof(typename Format::Bits) == 2);
#if ISOBIT_NVIDIA_CODE
  return convert_pair<Format>(low, high);
#else
  return uint32_t{round_to<Format>(high)} << 16 | round_to<Format>(low);
#endif
}

// Exact, except that a NaN's payload is unspecified: rounding replaces it.
template <class Format>
ISOBIT_DEVICE float widen(typename Format::Bits bits) {
#if ISOBIT_NVIDIA_CODE
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#elif ISOBIT_AMD_CODE
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    auto x = static_cast<float>(__builtin_bit_cast(_Float16, bits));
    asm("" : "+v"(x));  // Keeps the conversion out of a v_fma_mix instruction.
    return x;
  }
#endif
  return Format::widen(bits);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
