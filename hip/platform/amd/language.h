// Kernel entry points under clang's HIP mode.
#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/amd/compat.h"
#include "platform/qualifiers.h"

#define ISOBIT_GRID_CONSTANT
// HIP's second bound counts waves, not blocks, and forcing it would trade registers for spills.
#define ISOBIT_LAUNCH_BOUNDS(threads, min_blocks) __launch_bounds__(threads)

#if defined(__HIP_DEVICE_COMPILE__)
#define ISOBIT_THIS_ARCHITECTURE __amdgcn_processor__
#else
#define ISOBIT_THIS_ARCHITECTURE ""
#endif

namespace isobit::platform {

inline constexpr size_t kStaticSharedLimit = SIZE_MAX;

ISOBIT_DEVICE void trap() { __builtin_trap(); }

// Kernels on a stream never overlap here.
ISOBIT_DEVICE void await_earlier_work() {}

}  // namespace isobit::platform
