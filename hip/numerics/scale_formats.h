// The one-byte scales of the 4-bit float formats. Every byte has an exact f32 value.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

// 2^(byte - 128): half of E8M0's value, so that byte 255 is finite. Tables double their entries.
ISOBIT_HOST_DEVICE constexpr float half_of_e8m0(uint8_t byte) {
  return float_of(byte < 2 ? 0x00200000U << byte : (byte - 1U) << 23);
}

// E4M3 has no infinity, and its only NaNs are 0x7f and 0xff.
ISOBIT_HOST_DEVICE constexpr float widen_e4m3(uint8_t byte) {
  const uint32_t magnitude = byte & 0x7fU;
  if (magnitude == 0x7f) return float_of(F32::kNaN);
  const float value = magnitude < 8 ? static_cast<float>(magnitude) * 0x1p-9F
                                    : float_of((magnitude << 20) + ((127U - 7) << 23));
  return float_of(bits_of(value) | (byte & 0x80U) << 24);
}

}  // namespace isobit::numerics
