// Brings data closer while arithmetic goes on: copies to shared memory, and early loads.
#pragma once

#include <cstdint>
#include <type_traits>

#include "platform/lanes.h"
#include "platform/memory.h"

#if ISOBIT_SIMULATED
#include "platform/sim/background.h"
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// One thread's copies from global to shared memory. From start() until its wait the target holds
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
    simulated_.start(&target, source, sizeof target);
#else
    target = load_aligned<T>(source);
#endif
  }

  // Also brings the rest of its 128 bytes into the cache, for another wave's copy.
  ISOBIT_DEVICE void start_with_line(Vector& target, const void* source) {
#if ISOBIT_NVIDIA_CODE
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(&target));
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(address), "l"(source)
                 : "memory");
#else
    start(target, source);
#endif
  }

  ISOBIT_DEVICE void end_group() {
#if ISOBIT_NVIDIA_CODE
    asm volatile("cp.async.commit_group;" ::: "memory");
#elif ISOBIT_SIMULATED
    simulated_.end_group();
#endif
  }

  // Ends a group, even an empty one, and waits for all groups but the last kPending.
  template <int kPending = 0>
  ISOBIT_DEVICE void wait() {
    end_group();
#if ISOBIT_NVIDIA_CODE
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#elif ISOBIT_SIMULATED
    simulated_.wait(kPending);
#endif
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

#if ISOBIT_SIMULATED
 private:
  sim::BackgroundCopies simulated_;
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

// Stops the compiler from moving reads or writes of these registers across this point.
template <class T>
ISOBIT_DEVICE void pin([[maybe_unused]] T& registers) {
#if ISOBIT_NVIDIA_CODE
  if constexpr (std::is_array_v<T>) {
    ISOBIT_UNROLL
    for (auto& each : registers) pin(each);
  } else if constexpr (std::is_same_v<T, float>) {
    asm volatile("" : "+f"(registers)::"memory");
  } else {
    asm volatile("" : "+r"(registers)::"memory");
  }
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

ISOBIT_DEVICE void store_if(bool wanted, void* address, uint32_t value) {
#if ISOBIT_NVIDIA_CODE
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.u32 [%1], %2;}" ::"r"(
                   static_cast<uint32_t>(wanted)),
               "l"(address), "r"(value));
#else
  if (wanted) *static_cast<uint32_t*>(address) = value;
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
