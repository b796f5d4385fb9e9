// Integer counters that the threads of a block share.
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// Adds to a counter and returns what it held. Threads arrive in any order, so the
// value may decide where work is put, never what it gives.
ISOBIT_DEVICE int32_t take_from(int32_t& counter, int32_t count) {
#if ISOBIT_NVIDIA_CODE
  return atomicAdd(&counter, count);
#else
  return __atomic_fetch_add(&counter, count, __ATOMIC_RELAXED);
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
