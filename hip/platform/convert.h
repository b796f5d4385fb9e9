// The conversions of numerics/formats.h, by hardware instruction where that gives the same bits.
#pragma once

#include <cstdint>
#include <type_traits>

#include "numerics/formats.h"
#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

template <class Format>
ISOBIT_DEVICE typename Format::Bits round_to(float x) {
#if ISOBIT_NVIDIA_CODE
  // These produce our NaN themselves.
  if constexpr (sizeof(typename Format::Bits) == 2) {
    uint16_t bits;
    if constexpr (std::is_same_v<Format, numerics::F16>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    } else {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    }
    return bits;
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
  uint32_t pair;
  if constexpr (std::is_same_v<Format, numerics::F16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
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
