// Asks for memory ahead of its use.
#pragma once

#include <cstdint>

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

// Likewise for some whole vectors, from sm_90 on.
ISOBIT_DEVICE void prefetch_to_l2([[maybe_unused]] const void* address,
                                  [[maybe_unused]] uint32_t bytes) {
#if ISOBIT_NVIDIA_CODE && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#elif ISOBIT_SIMULATED
  if (bytes > 0) prefetch(static_cast<const char*>(address) + bytes - 1);
#endif
}

// Gives other waves' loads a start of this many cycles. It does nothing on AMD, where it has not
// been timed.
ISOBIT_DEVICE void hold_back([[maybe_unused]] uint32_t cycles) {
#if ISOBIT_NVIDIA_CODE
  const auto start = static_cast<uint32_t>(clock());
  while (static_cast<uint32_t>(clock()) - start < cycles) continue;
#endif
}

// Lets the next kernel's warm_up start. Its run still waits for this one, and so for all before it.
// An entry point calls this when its turn comes, and a short kernel's warm_up may do so sooner.
ISOBIT_DEVICE void let_next_kernel_warm_up() {
#if ISOBIT_NVIDIA_CODE && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Until this, a thread may be running beside earlier kernels. It may be called again.
ISOBIT_DEVICE void take_turn() {
#if ISOBIT_NVIDIA_CODE
  await_earlier_work();
#endif
  let_next_kernel_warm_up();
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
