// The variants of the sampling kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/sampling/table.h"
#include "runtime/call.h"

namespace isobit::sampling {

inline constexpr int kSmallShared = 64;

struct Variant : VariantBase {
  int threads;  // Of the kernel that writes the results.
  int spread;   // Rows are split until each multiprocessor has this many blocks.
};

inline constexpr std::array kLogSoftmaxVariants{
    Variant{{"generic", kSmallShared}, 256, 8},
    Variant{{"spread-256x32", kSmallShared}, 256, 32},
    Variant{{"spread-128x64", kSmallShared}, 128, 64},
};

inline constexpr std::array kTokenVariants{VariantBase{"generic", kSmallShared}};

inline constexpr std::array kSampleVariants{
    Variant{{"generic", 48 << 10}, 256, 4},
    Variant{{"search-512", 48 << 10}, 512, 2},
    Variant{{"search-1024", 56 << 10}, 1024, 4},
};

}  // namespace isobit::sampling
