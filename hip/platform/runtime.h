// The HIP runtime API, for host code in a build that has a GPU vendor.
#pragma once

#include "base/error.h"

#if defined(__HIP_PLATFORM_AMD__)
#include <hip/hip_runtime_api.h>
#else
#include "platform/nvidia/hip_names.h"
#endif

namespace isobit::platform {

inline void check_runtime(hipError_t error, const char* action) {
  if (error == hipSuccess) return;
  static_cast<void>(hipGetLastError());  // Reported here, so the caller's next check is clean.
  fail(error == hipErrorOutOfMemory ? ISOBIT_OUT_OF_MEMORY : ISOBIT_DEVICE_ERROR, action, ": ",
       hipGetErrorString(error));
}

// Makes a GPU current for this thread, and restores the caller's afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int index) : index_(index) {
    check_runtime(hipGetDevice(&previous_), "reading the current GPU");
    if (previous_ != index_) check_runtime(hipSetDevice(index_), "selecting the GPU");
  }
  ~DeviceScope() {
    if (previous_ != index_) static_cast<void>(hipSetDevice(previous_));
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int index_;
  int previous_ = 0;
};

}  // namespace isobit::platform
