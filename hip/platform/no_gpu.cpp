// gpu.h for a host-only build.
#include "platform/gpu.h"

namespace isobit::platform {

int gpu_count() { return 0; }

Device open_gpu(int /*index*/) {
  fail(ISOBIT_NO_DEVICE, "this build has no GPU code; build with -DISOBIT_GPU=nvidia or amd");
}

}  // namespace isobit::platform
