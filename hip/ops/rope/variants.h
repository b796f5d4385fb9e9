// The variants of `rope`'s kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/rope/table.h"
#include "runtime/call.h"

namespace isobit::rotary {

inline constexpr int kMostWidth = 2048;

struct Variant : VariantBase {
  int threads;
};

inline constexpr std::array kVariants{
    Variant{{"generic", 9 << 10}, 128},
    Variant{{"vector-128", 9 << 10}, 128},
};

}  // namespace isobit::rotary
