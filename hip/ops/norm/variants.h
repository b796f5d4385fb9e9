// The variants of the norms' kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/norm/table.h"
#include "runtime/call.h"

namespace isobit::norm {

inline constexpr int kMostWidth = 1 << 17;

struct Variant : VariantBase {
  int threads;
  int runs;  // Of eight elements, that a thread holds. With none, it reads them for each pass.
};

// The last takes only the 16-bit forms of forms.h.
inline constexpr std::array kVariants{
    Variant{{"generic", 8 << 10}, 256, 0},
    Variant{{"held-512x1", 1 << 10}, 512, 1},
    Variant{{"held-512x2", 1 << 10}, 512, 2},
    Variant{{"halves-256x4", 1 << 10}, 256, 4},
};

}  // namespace isobit::norm
