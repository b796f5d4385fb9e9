#include "platform/vendor.h"

#include <unistd.h>

#include "platform/architectures.h"

namespace isobit::platform::vendor {

// The runtime also reports no device when the user may not open the driver.
bool means_no_gpu(hipError_t error) {
  const bool forbidden = access("/dev/kfd", F_OK) == 0 && access("/dev/kfd", R_OK | W_OK) != 0;
  if (forbidden) {
    fail(ISOBIT_DEVICE_ERROR,
         "a GPU is present but cannot be used: no permission for /dev/kfd (join its group)");
  }
  return error == hipErrorNoDevice;
}

// Drops the features from a name such as "gfx942:sramecc+:xnack-". Our code runs with any.
std::string hardware_architecture(const hipDeviceProp_t& properties) {
  const std::string target = properties.gcnArchName;
  return target.substr(0, target.find(':'));
}

std::string code_architecture(const hipDeviceProp_t& properties) {
  const std::string needed = hardware_architecture(properties);
  const bool built = any_built_architecture([&](auto name) { return name == needed; });
  return built ? needed : std::string();
}

std::string driver_version() {
  int driver = 0;
  int runtime = 0;
  check_runtime(hipDriverGetVersion(&driver), "reading the driver's version");
  check_runtime(hipRuntimeGetVersion(&runtime), "reading the runtime's version");
  return concat("HIP driver ", driver, ", runtime ", runtime);
}

int shared_limit(const hipDeviceProp_t& properties) {
  return static_cast<int>(properties.sharedMemPerBlock);
}

// ROCm gives a program's code to the GPUs in turn, and many releases stop at the first for which it
// has none. That is often a processor's integrated GPU, and the error does not say so.
void prepare_kernel(const GpuKernel& kernel, const Device& device) {
  hipFuncAttributes attributes{};
  const hipError_t error = hipFuncGetAttributes(&attributes, kernel.function);
  for (int earlier = 0; error != hipSuccess && earlier < device.index; ++earlier) {
    hipDeviceProp_t properties{};
    check_runtime(hipGetDeviceProperties(&properties, earlier), "reading a GPU's properties");
    if (!code_architecture(properties).empty()) continue;
    static_cast<void>(hipGetLastError());
    const std::string needed = hardware_architecture(properties);
    fail(ISOBIT_UNSUPPORTED, "ROCm loads no code for GPU ", device.index, " (",
         hipGetErrorString(error), "), as this build has none for GPU ", earlier, " (", needed,
         ") before it; hide that one, as HIP_VISIBLE_DEVICES=", device.index, " does, or add ",
         needed, " to -DISOBIT_ARCHITECTURES");
  }
  check_runtime(error, "loading a kernel");
}

int resident_clusters(const GpuKernel& /*kernel*/, int /*blocks*/) { return 0; }

hipError_t launch_kernel(const Device& /*device*/, isobit_stream stream, const GpuKernel& kernel,
                         dim3 grid, bool /*in_clusters*/, void** arguments) {
  return hipLaunchKernel(kernel.function, grid, dim3(kernel.threads), arguments,
                         kernel.shared_bytes, static_cast<hipStream_t>(stream));
}

}  // namespace isobit::platform::vendor
