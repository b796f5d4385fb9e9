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
  // The keys are shared out if that gives about this many blocks for each multiprocessor.
  int blocks_at_once;
};

inline constexpr int kTileSharedBytes = 48 << 10;
inline constexpr int kRingSharedBytes = 227 << 10;

// The generic variant is the integer route.
inline constexpr std::array kVariants{
    Variant{{"generic", kTileSharedBytes}, Design::kLimbs, 4},
    Variant{{"tile", kTileSharedBytes}, Design::kTile, 4},
    Variant{{"ring", kRingSharedBytes, "sm_90"}, Design::kRing, 1},
};

inline constexpr std::array kAppendVariants{VariantBase{"generic", 8 << 10}};

}  // namespace isobit::attention
