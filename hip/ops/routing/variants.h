// The variants of the routing kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/routing/table.h"
#include "runtime/call.h"

namespace isobit::routing {

inline constexpr std::array kRouteVariants{VariantBase{"generic", 28 << 10}};

struct SumVariant : VariantBase {
  int threads;
};

inline constexpr std::array kSumVariants{
    SumVariant{{"generic"}, 256},
    SumVariant{{"vector-128"}, 128},
};

}  // namespace isobit::routing
