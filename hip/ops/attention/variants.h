// The variants of the attention family's kernels. These lists drive dispatch, conformance and
// tuning.
#pragma once

#include <array>

#include "ops/attention/table.h"
#include "runtime/call.h"

namespace isobit::attention {

enum class Design {
  kLimbs,  // tile_kernel.h, on int8 matrix instructions.
  kTile,   // The same on f16 ones, where the GPU has some that are known to be exact.
  kRing,   // ring_kernel.h.
};

struct Variant : VariantBase {
  Design design;
  int groups = 0;  // Of a ring.
};

inline constexpr int kTileSharedBytes = 48 << 10;
inline constexpr int kRingSharedBytes = 227 << 10;

// A name gives a block's rows. The generic variant is the integer route.
inline constexpr std::array kVariants{
    Variant{{"generic", kTileSharedBytes}, Design::kLimbs},
    Variant{{"tile-32", kTileSharedBytes}, Design::kTile},
    Variant{{"ring-32", kRingSharedBytes, "sm_90"}, Design::kRing, 1},
    Variant{{"ring-128", kRingSharedBytes, "sm_90"}, Design::kRing, 2},
};

inline constexpr std::array kAppendVariants{VariantBase{"generic", 8 << 10}};

}  // namespace isobit::attention
