// Copies between the host and a context's memory, for work that is done once, such as a plan.
#pragma once

#include <cstring>

#include "config.h"
#include "platform/gpu.h"

namespace isobit {

// In either direction, after the stream's earlier work.
inline void copy_and_wait(const Device& device, void* to, const void* from, int64_t bytes,
                          isobit_stream stream) {
  if (device.backend != ISOBIT_BACKEND_GPU) {
    std::memcpy(to, from, bytes);
  } else if constexpr (ISOBIT_HAS_GPU) {
    platform::copy_and_wait(device, to, from, bytes, stream);
  }
}

}  // namespace isobit
