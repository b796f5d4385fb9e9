// Includes HIP's runtime header in a kernel file.
//
// Debian 12 has HIP 5.2, which predates current clang, and device libraries that lack most of our
// targets. With those headers we compile with -nogpulib and define here the few library functions
// that the kernel language needs. From HIP 6 on none of this applies.
#pragma once

#include <hip/hip_version.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#if HIP_VERSION_MAJOR < 6
#ifndef __AMDGCN_WAVEFRONT_SIZE
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
#define __AMDGCN_WAVEFRONT_SIZE 32
#else
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
#endif

// hip_fp16.h, which rocPRIM includes, names two functions that clang no longer declares.
#define __llvm_amdgcn_rcp_f16(x) ((_Float16)1 / (x))
#define __llvm_amdgcn_rcp_2f16(x) (__half2{(_Float16)1 / static_cast<__half2_raw>(x).data})
#endif

#include <hip/hip_runtime.h>

#if HIP_VERSION_MAJOR < 6
#define ISOBIT_SHIM extern "C" __device__ inline __attribute__((always_inline))
#define ISOBIT_AXIS(f) (axis == 0 ? f##_x() : axis == 1 ? f##_y() : f##_z())
#define ISOBIT_FENCE(scope)                                                            \
  (order == __memory_order_acquire   ? __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope) \
   : order == __memory_order_release ? __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope) \
                                     : __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope))

ISOBIT_SHIM size_t __ockl_get_local_id(unsigned axis) {
  return ISOBIT_AXIS(__builtin_amdgcn_workitem_id);
}
ISOBIT_SHIM size_t __ockl_get_group_id(unsigned axis) {
  return ISOBIT_AXIS(__builtin_amdgcn_workgroup_id);
}
ISOBIT_SHIM size_t __ockl_get_local_size(unsigned axis) {
  return ISOBIT_AXIS(__builtin_amdgcn_workgroup_size);
}
// The block counts are the first hidden arguments, from code object version 5 on.
ISOBIT_SHIM size_t __ockl_get_num_groups(unsigned axis) {
  using Counts = const __attribute__((address_space(4))) unsigned*;
  return ((Counts)__builtin_amdgcn_implicitarg_ptr())[axis];  // NOLINT(*-casting)
}
ISOBIT_SHIM void __atomic_work_item_fence(__cl_mem_fence_flags /*flags*/, __memory_order order,
                                          __memory_scope scope) {
  if (scope == __memory_scope_work_group) {
    ISOBIT_FENCE("workgroup");
  } else if (scope == __memory_scope_device) {
    ISOBIT_FENCE("agent");
  } else {
    ISOBIT_FENCE("");
  }
}

#undef ISOBIT_SHIM
#undef ISOBIT_AXIS
#undef ISOBIT_FENCE
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
