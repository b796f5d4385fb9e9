// The variants of the quantizing kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/quantize/table.h"
#include "runtime/call.h"

namespace isobit::quantize {

struct Variant : VariantBase {
  int threads;
  int runs;  // Of eight elements, for each thread.
};

inline constexpr int kSharedBytes = 2048;

inline constexpr std::array kVariants{
    Variant{{"generic", kSharedBytes}, 256, 2},
    Variant{{"vector-256x2", kSharedBytes}, 256, 2},
};

}  // namespace isobit::quantize
