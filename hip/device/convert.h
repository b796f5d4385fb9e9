// The conversions of numerics/formats.h, by hardware instruction where that gives the same bits.
#pragma once

#include <cstdint>

#include "numerics/formats.h"
#include "platform/convert.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

template <class Format>
struct Instructions {};
template <>
struct Instructions<numerics::F16> : platform::F16Instructions {};
template <>
struct Instructions<numerics::BF16> : platform::BF16Instructions {};

template <class Format>
ISOBIT_DEVICE typename Format::Bits round_to(float x) {
  if constexpr (requires { &Instructions<Format>::round; }) {
    return Instructions<Format>::round(x, Format::kNaN);
  } else if constexpr (requires { &Instructions<Format>::round_pair; }) {
    return static_cast<uint16_t>(Instructions<Format>::round_pair(x, 0));
  } else {
    return Format::round(x);
  }
}

// Two values of a 16-bit format in one word, `low` at the lower address.
template <class Format>
ISOBIT_DEVICE uint32_t round_pair_to(float low, float high) {
  static_assert(sizeof(typename Format::Bits) == 2);
  if constexpr (requires { &Instructions<Format>::round_pair; }) {
    return Instructions<Format>::round_pair(low, high);
  } else {
    return uint32_t{round_to<Format>(high)} << 16 | round_to<Format>(low);
  }
}

// Exact, except that a NaN's payload is unspecified: rounding replaces it.
template <class Format>
ISOBIT_DEVICE float widen(typename Format::Bits bits) {
  if constexpr (requires { &Instructions<Format>::widen; }) {
    return Instructions<Format>::widen(bits);
  } else {
    return Format::widen(bits);
  }
}

// `dtype` is f16 or bf16.
ISOBIT_DEVICE float widen_half(uint16_t bits, isobit_dtype dtype) {
  return dtype == ISOBIT_F16 ? widen<numerics::F16>(bits) : widen<numerics::BF16>(bits);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
