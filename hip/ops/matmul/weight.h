// Describes and checks the description of a packed weight.
#pragma once

#include "base/description/layout.h"
#include "ops/matmul/layout.h"

namespace isobit::matmul {

// These keep a block's offsets within 32 bits.
inline constexpr int64_t kMostRows = 1 << 24;    // M and N.
inline constexpr int64_t kMostInputs = 1 << 20;  // K.

void describe_weight(Layout& d);

// Of one that has passed those checks.
Weight weight_of(const isobit_matmul_weight& checked);

// Makes them first.
Weight read_weight(const isobit_matmul_weight* given);

}  // namespace isobit::matmul
