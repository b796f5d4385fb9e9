// Integer counters that threads share. Their totals do not depend on the order of arrival.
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

// Likewise, and it wraps.
ISOBIT_DEVICE uint32_t add_to(uint32_t& counter, uint32_t amount) {
#if ISOBIT_NVIDIA_CODE
  return atomicAdd(&counter, amount);
#else
  return __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED);
#endif
}

// For global memory only: in shared memory NVIDIA makes it a loop, which the audit refuses.
ISOBIT_DEVICE void add_to_global(uint64_t& counter, uint64_t amount) {
#if ISOBIT_NVIDIA_CODE
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(&counter)), "l"(amount)
               : "memory");
#else
  __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED);
#endif
}

// Leaves the larger of the two in a word of shared memory.
ISOBIT_DEVICE void raise_to(uint32_t& word, uint32_t value) {
#if ISOBIT_NVIDIA_CODE
  atomicMax(&word, value);
#elif ISOBIT_AMD_CODE
  __atomic_fetch_max(&word, value, __ATOMIC_RELAXED);
#else
  if (value > word) word = value;  // The simulator runs one thread at a time.
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
