// The variants of the sampling kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/sampling/table.h"
#include "runtime/call.h"

namespace isobit::sampling {

inline constexpr std::array kLogprobVariants{VariantBase{"generic", 64}};

struct SampleVariant : VariantBase {
  int threads;  // Of the block that searches a row.
};

inline constexpr std::array kSampleVariants{
    SampleVariant{{"generic", 48 << 10}, 256},
    SampleVariant{{"search-512", 48 << 10}, 512},
    SampleVariant{{"search-1024", 56 << 10}, 1024},
};

}  // namespace isobit::sampling
