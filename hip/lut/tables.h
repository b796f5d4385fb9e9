// The built-in look-up tables, as f32 bits.
#pragma once

#include <cstdint>

namespace isobit::lut {

enum BuiltinTable { kNf4, kFp4, kBuiltinTableCount };

struct BuiltinTables {
  uint32_t bits[kBuiltinTableCount][16];
};

constexpr BuiltinTables kBuiltinTables{{
    {0xbf800000, 0xbf3239b1, 0xbf066b30, 0xbeca32a0, 0xbe91a24d, 0xbe3d353f, 0xbdba7871, 0x00000000,
     0x3da2faff, 0x3e24cae3, 0x3e7c04dd, 0x3ead033a, 0x3ee1a4b8, 0x3f1007ab, 0x3f3913b3,
     0x3f800000},
    // Code 8 is -0, as in bitsandbytes' GPU kernels, although its checkpoints store +0 there.
    {0x00000000, 0x3baaaaab, 0x3f2aaaab, 0x3f800000, 0x3eaaaaab, 0x3f000000, 0x3e2aaaab, 0x3e800000,
     0x80000000, 0xbbaaaaab, 0xbf2aaaab, 0xbf800000, 0xbeaaaaab, 0xbf000000, 0xbe2aaaab,
     0xbe800000},
}};

// LLM.int8's 1 / 127.
constexpr uint32_t kInt8StepBits = 0x3c010204;

}  // namespace isobit::lut
