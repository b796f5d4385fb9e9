// Bounds on how many threads of a kernel a multiprocessor holds at once.
#pragma once

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// For the kMinBlocks of a kernel that needs a little over 48 registers. Given no bound, ptxas for
// sm_120 spills the rest to fit another block. Elsewhere it does best with no bound, which is 0.
#if ISOBIT_NVIDIA_CODE && __CUDA_ARCH__ >= 1200
inline constexpr int kThreadsWithoutSpills = 1024;
#else
inline constexpr int kThreadsWithoutSpills = 0;
#endif

// For a kernel that needs about 64 registers. They suffice on sm_90, and later GPUs would spill.
#if ISOBIT_NVIDIA_CODE && __CUDA_ARCH__ == 900
inline constexpr int kThreadsAt64Registers = 1024;
#else
inline constexpr int kThreadsAt64Registers = 0;
#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
