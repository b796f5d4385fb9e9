// Integer prefix sums over a block: CUB's on NVIDIA and rocPRIM's on AMD. Their order of additions
// varies, so they are not for floats.
#pragma once

#include <type_traits>

#include "platform/target.h"

#if defined(__CUDACC__)
#include <cub/block/block_scan.cuh>
#elif defined(__HIP__)
// The rocPRIM that goes with HIP 5 lacks an include, and uses lane moves that gfx12 does not have.
#if HIP_VERSION_MAJOR < 6
#include <iostream>
#define ROCPRIM_DISABLE_DPP
#define ROCPRIM_DETAIL_USE_DPP false
#endif
// ROCm 6's rocPRIM refuses gfx950, but knows the family that it belongs to.
#if HIP_VERSION_MAJOR == 6 && defined(__gfx950__)
#define __gfx9_4_generic__ 1
#endif
#include <rocprim/block/block_scan.hpp>
#if HIP_VERSION_MAJOR == 6 && defined(__gfx950__)
#undef __gfx9_4_generic__
#endif
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

template <class T, int kThreads>
struct BlockScan {
  static_assert(std::is_integral_v<T>);

#if defined(__CUDACC__)
  using Library = cub::BlockScan<T, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  using Storage = typename Library::TempStorage;
#else
  // The size of rocPRIM's own storage depends on the wave's, which the host pass does not know. A
  // kernel's symbol holds the size of its shared memory, so both passes must agree on it.
  struct alignas(16) Storage {
    T values[kThreads];
  };
#endif

  struct Sums {
    T before;  // Over the earlier threads.
    T total;
  };

  // Every thread of the block calls it. `storage` is in shared memory, and needs a barrier before
  // it is used again.
  ISOBIT_DEVICE static Sums sum(T value, Storage& storage) {
    Sums sums{};
#if defined(__CUDACC__)
    Library(storage).ExclusiveSum(value, sums.before, sums.total);
#elif defined(__HIP__)
    using Library = rocprim::block_scan<T, kThreads>;
    // This is the documented name, but rocPRIM 6.4 defines it through a deprecated template.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    using Needed = typename Library::storage_type;
#pragma clang diagnostic pop
    static_assert(sizeof(Needed) <= sizeof(Storage) && alignof(Needed) <= alignof(Storage));
    Library().exclusive_scan(value, sums.before, T{0}, sums.total,
                             reinterpret_cast<Needed&>(storage));
#else
    storage.values[threadIdx.x] = value;
    __syncthreads();
    for (unsigned thread = 0; thread < kThreads; ++thread) {
      if (thread == threadIdx.x) sums.before = sums.total;
      sums.total += storage.values[thread];
    }
#endif
    return sums;
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
