// The floating-point storage formats, defined with integer operations alone. Narrowing rounds to
// nearest even, keeps subnormals and gives one NaN for each format. device/convert.h has the
// hardware's equivalents.
#pragma once

#include <cstdint>

#include "isobit/core.h"
#include "numerics/indexing.h"
#include "platform/qualifiers.h"

namespace isobit::numerics {

ISOBIT_HOST_DEVICE constexpr uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }
ISOBIT_HOST_DEVICE constexpr float float_of(uint32_t bits) {
  return __builtin_bit_cast(float, bits);
}

ISOBIT_HOST_DEVICE constexpr bool is_nan(float x) {
  return (bits_of(x) & 0x7fffffffU) > 0x7f800000U;
}

// x / 2^shift to nearest even, for a shift of 1 to 31 and x + 2^shift below 2^32.
ISOBIT_HOST_DEVICE constexpr uint32_t shift_to_nearest_even(uint32_t x, uint32_t shift) {
  return (x + (1U << (shift - 1)) - 1 + ((x >> shift) & 1)) >> shift;
}

struct F32 {
  using Bits = uint32_t;
  static constexpr Bits kNaN = 0x7fffffff;
  ISOBIT_HOST_DEVICE static constexpr Bits round(float x) { return is_nan(x) ? kNaN : bits_of(x); }
  ISOBIT_HOST_DEVICE static constexpr float widen(Bits bits) { return float_of(bits); }
};

struct BF16 {
  using Bits = uint16_t;
  static constexpr Bits kNaN = 0x7fff;
  ISOBIT_HOST_DEVICE static constexpr Bits round(float x) {
    return is_nan(x) ? kNaN : static_cast<Bits>(shift_to_nearest_even(bits_of(x), 16));
  }
  ISOBIT_HOST_DEVICE static constexpr float widen(Bits bits) {
    return float_of(uint32_t{bits} << 16);
  }
};

struct F16 {
  using Bits = uint16_t;
  static constexpr Bits kNaN = 0x7fff;

  ISOBIT_HOST_DEVICE static constexpr Bits round(float x) {
    if (is_nan(x)) return kNaN;
    const uint32_t sign = (bits_of(x) >> 16) & 0x8000;
    const uint32_t magnitude = bits_of(x) & 0x7fffffff;
    const uint32_t exponent = magnitude >> 23;
    uint32_t rounded = 0;
    if (exponent > kRebias + 30) {
      rounded = 0x7c00;
    } else if (exponent > kRebias) {  // A carry out of the fraction raises the exponent.
      rounded = shift_to_nearest_even(magnitude - (kRebias << 23), 13);
    } else if (exponent > kRebias - 11) {
      rounded = shift_to_nearest_even((magnitude & 0x7fffff) | 0x800000, kRebias + 14 - exponent);
    }
    return static_cast<Bits>(sign | rounded);
  }

  ISOBIT_HOST_DEVICE static constexpr float widen(Bits bits) {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t magnitude = bits & 0x7fffU;
    if (magnitude >= 0x7c00) return float_of(sign | 0x7f800000 | (magnitude << 13));
    if (magnitude >= 0x400) return float_of(sign | ((magnitude << 13) + (kRebias << 23)));
    return float_of(sign | bits_of(static_cast<float>(magnitude) * 0x1p-24F));  // Exact.
  }

 private:
  static constexpr uint32_t kRebias = 127 - 15;
};

// Element `index` of an array of a checked dtype, at any address.
ISOBIT_HOST_DEVICE float load_float(const void* array, isobit_dtype dtype, int64_t index) {
  if (dtype == ISOBIT_F32) return load_unaligned<float>(array, index);
  const auto bits = load_unaligned<uint16_t>(array, index);
  return dtype == ISOBIT_F16 ? F16::widen(bits) : BF16::widen(bits);
}

// Calls body(F32{}), body(F16{}) or body(BF16{}) for a dtype that has been checked.
template <class Body>
void with_float_format(isobit_dtype dtype, const Body& body) {
  if (dtype == ISOBIT_F32) {
    body(F32{});
  } else if (dtype == ISOBIT_F16) {
    body(F16{});
  } else {
    body(BF16{});
  }
}

constexpr int64_t float_bytes(isobit_dtype dtype) { return dtype == ISOBIT_F32 ? 4 : 2; }

}  // namespace isobit::numerics
