// Checks the description of a packed weight.
#pragma once

#include "ops/matmul/layout.h"

namespace isobit::matmul {

// These keep a block's offsets within 32 bits.
inline constexpr int kExtentBits = 24;  // Of M and N.
inline constexpr int kInputBits = 20;   // Of K.

void require_extent(int64_t value, const char* name, int bits = kExtentBits);

Weight read_weight(const isobit_matmul_weight* given);

void require_packed(const void* packed);

}  // namespace isobit::matmul
