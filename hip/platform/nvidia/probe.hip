#include "platform/nvidia/probe.h"

namespace isobit::platform {

__global__ void probe() {}

const void* probe_kernel() { return reinterpret_cast<const void*>(&probe); }

}  // namespace isobit::platform
