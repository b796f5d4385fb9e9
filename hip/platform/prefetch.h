// Asks for memory ahead of its use.
#pragma once

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// Starts to bring a valid address into the cache that the whole GPU shares. It never changes a
// value, and does nothing on the AMD targets, which have no such instruction.
ISOBIT_DEVICE void prefetch(const void* address) {
#if ISOBIT_NVIDIA_CODE
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#elif ISOBIT_SIMULATED
  // A read, so that AddressSanitizer checks the address.
  static_cast<void>(*static_cast<const volatile char*>(address));
#else
  static_cast<void>(address);
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
