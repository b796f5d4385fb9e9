// The variants of `activation`'s kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/elementwise/table.h"
#include "runtime/call.h"

namespace isobit::elementwise {

struct Variant : VariantBase {
  int runs;  // Of eight elements, for each thread.
};

// The family's other operators share the generic kernel.
inline constexpr std::array kVariants{
    Variant{{"generic"}, 2},
    Variant{{"vector-1"}, 1},
    Variant{{"vector-2"}, 2},
};

}  // namespace isobit::elementwise
