// Brings data closer while arithmetic goes on: copies to shared memory, and early loads.
#pragma once

#include <cstdint>

#include "platform/lanes.h"
#include "platform/memory.h"

#if ISOBIT_SIMULATED
#include <vector>
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// One thread's copies from global to shared memory. From start() until wait() the target holds
// anything, which in the simulator is NaNs. Other threads need a barrier after the wait too.
class StagedCopies {
 public:
  // NOLINTBEGIN(readability-convert-member-functions-to-static)
  // Of a Vector, or of four bytes.
  template <class T>
  ISOBIT_DEVICE void start(T& target, const void* source) {
    static_assert(sizeof(T) == 4 || sizeof(T) == sizeof(Vector));
#if ISOBIT_NVIDIA_CODE
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(&target));
    if constexpr (sizeof(T) == 4) {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(source)
                   : "memory");
    } else {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source)
                   : "memory");
    }
#elif ISOBIT_SIMULATED
    __builtin_memset(&target, 0xff, sizeof target);
    pending_.push_back({&target, source, [](void* to, const void* from) {
                          *static_cast<T*>(to) = load_aligned<T>(from);
                        }});
#else
    target = load_aligned<T>(source);
#endif
  }

  ISOBIT_DEVICE void wait() {
#if ISOBIT_NVIDIA_CODE
    asm volatile("cp.async.wait_all;" ::: "memory");
#elif ISOBIT_SIMULATED
    for (const Copy& copy : pending_) copy.make(copy.target, copy.source);
    pending_.clear();
#endif
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

#if ISOBIT_SIMULATED
 private:
  struct Copy {
    void* target;
    const void* source;
    void (*make)(void* to, const void* from);
  };
  std::vector<Copy> pending_;
#endif
};

// A barrier for shared memory among an aligned run of 32 threads.
ISOBIT_DEVICE void sync_32_lanes() {
#if ISOBIT_NVIDIA_CODE
  __syncwarp();
#elif ISOBIT_AMD_CODE
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  shuffle<32>(0, threadIdx.x);
#endif
}

struct alignas(8) HalfVector {
  uint32_t word[2];
};

// Keeps the compiler from delaying the loads before it past the use of shared memory after it,
// which it would do to save registers. All of an aligned run of 32 threads must call it.
ISOBIT_DEVICE void issue_loads() {
#if ISOBIT_NVIDIA_CODE
  __syncwarp();
#elif ISOBIT_AMD_CODE
  __builtin_amdgcn_sched_barrier(0);
#endif
}

// Computes `value` here, not where it is first used, which frees the registers that it comes from.
ISOBIT_DEVICE void compute_now([[maybe_unused]] float& value) {
#if ISOBIT_NVIDIA_CODE
  asm volatile("" : "+f"(value));
#endif
}

// A store to global memory without a branch round it, which would cut the schedule in two.
ISOBIT_DEVICE void store_if(bool wanted, void* address, const HalfVector& value) {
#if ISOBIT_NVIDIA_CODE
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.u32 [%1], {%2, %3};}" ::"r"(
                   static_cast<uint32_t>(wanted)),
               "l"(address), "r"(value.word[0]), "r"(value.word[1]));
#else
  if (wanted) *static_cast<HalfVector*>(address) = value;
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
