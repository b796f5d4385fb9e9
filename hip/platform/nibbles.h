// Looks up 4-bit codes in a table of 16 bytes that is held in registers.
#pragma once

#include <cstdint>

#include "platform/memory.h"
#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// The entries for the eight nibbles of `codes`, lowest first.
ISOBIT_DEVICE Words<2> look_up_nibbles(const Vector& table, uint32_t codes) {
  Words<2> found{};
  const uint32_t (&entries)[4] = table.word;
#if ISOBIT_NVIDIA_CODE
  // prmt chooses among eight bytes, so each half of the table is looked up and the code's top bit
  // picks one. A selector's own top bit spreads the sign of the chosen byte, which makes that mask.
  const auto prmt = [](uint32_t low, uint32_t high, uint32_t selector) {
    uint32_t result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
    return result;
  };
  ISOBIT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const uint32_t selector = (codes & 0x77777777) >> (16 * half);
    const uint32_t upper = prmt(codes << 4, codes, half == 0 ? 0xd9c8 : 0xfbea);
    asm("lop3.b32 %0, %1, %2, %3, 0xca;"  // upper ? the second : the third, bit by bit.
        : "=r"(found.word[half])
        : "r"(upper), "r"(prmt(entries[2], entries[3], selector)),
          "r"(prmt(entries[0], entries[1], selector)));
  }
#elif ISOBIT_AMD_CODE
  // v_perm_b32 chooses among eight bytes too, with a byte for each choice.
  ISOBIT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const uint32_t bytes =
        __builtin_amdgcn_perm(codes >> 4, codes, half == 0 ? 0x05010400 : 0x07030602);
    const uint32_t selector = bytes & 0x07070707;
    found.word[half] =
        __builtin_amdgcn_perm(__builtin_amdgcn_perm(entries[3], entries[2], selector),
                              __builtin_amdgcn_perm(entries[1], entries[0], selector),
                              (bytes >> 1 & 0x04040404) | 0x03020100);
  }
#else
  for (int k = 0; k < 8; ++k) {
    const uint32_t code = codes >> (4 * k) & 15;
    found.word[k / 4] |= (entries[code / 4] >> (8 * (code % 4)) & 0xff) << (8 * (k % 4));
  }
#endif
  return found;
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
