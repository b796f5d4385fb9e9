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

// The tuned ones take bf16 in whole, aligned runs.
inline constexpr std::array kVariants{
    Variant{{"generic", 9 << 10}, 128},
    Variant{{"bf16-128", 9 << 10}, 128},
    Variant{{"bf16-320", 21 << 10}, 320},
};

}  // namespace isobit::rotary
