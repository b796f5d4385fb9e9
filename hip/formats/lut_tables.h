// The built-in look-up tables.
#pragma once

#include <cstdint>

#include "isobit/lut.h"

namespace isobit::lut {

enum BuiltinTable {
  kNf4,
  kFp4,
  kE2m1,
  kTwiceE2m1,
  kGgmlQ4,
  kGgmlIq4Nl,
  kGgmlMxfp4,
  kBuiltinTableCount
};

struct BuiltinTables {
  float entries[kBuiltinTableCount][16];
};

constexpr BuiltinTables kBuiltinTables{{
    {-0x1p+0F, -0x1.647362p-1F, -0x1.0cd66p-1F, -0x1.94654p-2F, -0x1.23449ap-2F, -0x1.7a6a7ep-3F,
     -0x1.74f0e2p-4F, 0x0p+0F, 0x1.45f5fep-4F, 0x1.4995c6p-3F, 0x1.f809bap-3F, 0x1.5a0674p-2F,
     0x1.c3497p-2F, 0x1.200f56p-1F, 0x1.722766p-1F, 0x1p+0F},
    // Code 8 is -0, as in bitsandbytes' GPU kernels, although its checkpoints store +0 there.
    {0.F, 1.F / 192, 2.F / 3, 1.F, 1.F / 3, 0.5F, 1.F / 6, 0.25F,  //
     -0.F, -1.F / 192, -2.F / 3, -1.F, -1.F / 3, -0.5F, -1.F / 6, -0.25F},
    {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6},
    {0, 1, 2, 3, 4, 6, 8, 12, -0.0F, -1, -2, -3, -4, -6, -8, -12},
    {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7},
    {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
    {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
}};

// LLM.int8's 1 / 127.
constexpr float kInt8Step = 0x1.020408p-7F;

constexpr BuiltinTable builtin_table(isobit_lut_format format) {
  return format == ISOBIT_LUT_FP4 ? kFp4 : kNf4;
}

constexpr BuiltinTable ggml_table(isobit_ggml_type type) {
  if (type == ISOBIT_GGML_MXFP4) return kGgmlMxfp4;
  return type == ISOBIT_GGML_Q4_0 ? kGgmlQ4 : kGgmlIq4Nl;
}

}  // namespace isobit::lut
