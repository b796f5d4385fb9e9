// Byte permutes.
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// Byte k of the result is the byte of high:low that nibble k of `selector` names. Those four
// nibbles must be below 8; the selector's upper half is ignored.
ISOBIT_DEVICE uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
#if ISOBIT_NVIDIA_CODE
  return __byte_perm(low, high, selector);
#elif ISOBIT_AMD_CODE
  // v_perm_b32 wants a byte for each choice.
  const uint32_t halves = (selector & 0xff) | (selector & 0xff00) << 8;
  return __builtin_amdgcn_perm(high, low, (halves | halves << 4) & 0x07070707);
#else
  const uint64_t source = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int k = 0; k < 4; ++k) {
    const uint32_t choice = (selector >> (4 * k)) & 7;
    result |= static_cast<uint32_t>((source >> (8 * choice)) & 0xff) << (8 * k);
  }
  return result;
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
