// Kernel entry points under nvcc. HIP's kernel language is CUDA's, so nothing needs renaming.
#pragma once

#include <cstddef>
#include <string_view>

#include "platform/qualifiers.h"

#define ISOBIT_GRID_CONSTANT __grid_constant__
#define ISOBIT_LAUNCH_BOUNDS(threads, min_blocks) __launch_bounds__(threads, min_blocks)

#if defined(__CUDA_ARCH__)
#define ISOBIT_QUOTE_EXPANDED(text) #text
#define ISOBIT_QUOTE(text) ISOBIT_QUOTE_EXPANDED(text)
// __CUDA_ARCH__ is 900 for sm_90.
#define ISOBIT_THIS_ARCHITECTURE \
  std::string_view("sm_" ISOBIT_QUOTE(__CUDA_ARCH__), sizeof("sm_" ISOBIT_QUOTE(__CUDA_ARCH__)) - 2)
#else
#define ISOBIT_THIS_ARCHITECTURE ""
#endif

namespace isobit::platform {

inline constexpr size_t kStaticSharedLimit = 48 << 10;

ISOBIT_DEVICE void trap() { __trap(); }

// From sm_90 on, a kernel is scheduled while the one before it drains (see launch_kernel). This
// restores stream order before any memory is touched.
ISOBIT_DEVICE void await_earlier_work() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace isobit::platform
