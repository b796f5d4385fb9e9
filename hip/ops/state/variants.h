// The variants of the state kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/state/table.h"
#include "runtime/call.h"

namespace isobit::state {

// The amount of work is known only on the device, so a grid of fixed size strides over it. A small
// grid ends sooner when nothing moves; a large one balances better when much does.
struct GatherVariant : VariantBase {
  int threads;
  int blocks_per_multiprocessor;
};

inline constexpr std::array kGatherVariants{
    GatherVariant{{"generic"}, 256, 4},   GatherVariant{{"256-grid2"}, 256, 2},
    GatherVariant{{"256-grid4"}, 256, 4}, GatherVariant{{"256-grid32"}, 256, 32},
    GatherVariant{{"512-grid2"}, 512, 2},
};

inline constexpr std::array kPlanVariants{VariantBase{"generic", 4096}};

}  // namespace isobit::state
