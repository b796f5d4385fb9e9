// Checks the description of a packed weight.
#pragma once

#include "matmul/layout.h"

namespace isobit::matmul {

// Of M, N and K. It keeps offsets along one of them within 32 bits.
inline constexpr int64_t kLargestExtent = int64_t{1} << 24;

void require_extent(int64_t value, const char* name);

Weight read_weight(const isobit_matmul_weight* given);

void require_packed(const void* packed);

}  // namespace isobit::matmul
