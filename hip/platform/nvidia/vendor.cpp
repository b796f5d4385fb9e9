#include "platform/vendor.h"

#include <unistd.h>

#include "platform/nvidia/probe.h"

namespace isobit::platform::vendor {
namespace {

std::string dotted(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

// The kernels of these architectures start with await_earlier_work's instructions.
bool waits_for_earlier_work(const std::string& architecture) {
  return architecture.size() > std::string_view("sm_90").size() || architecture >= "sm_90";
}

// Without a stream. Its one attribute makes each row of the grid a cluster.
cudaLaunchConfig_t config_for(const GpuKernel& kernel, dim3 grid, cudaLaunchAttribute& cluster) {
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {grid.x, 1, 1};
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = dim3(kernel.threads);
  config.dynamicSmemBytes = kernel.shared_bytes;
  config.attrs = &cluster;
  config.numAttrs = 1;
  return config;
}

}  // namespace

bool means_no_gpu(hipError_t error) {
  if (error == hipErrorNoDevice) return true;
  // A missing driver library and an outdated one give the same error.
  int version = 0;
  const bool no_driver = error == cudaErrorStubLibrary ||
                         (hipDriverGetVersion(&version) == hipSuccess && version == 0);
  return no_driver && access("/dev/nvidiactl", F_OK) != 0;
}

std::string hardware_architecture(const hipDeviceProp_t& properties) {
  return concat("sm_", properties.major, properties.minor);
}

// The driver chooses among our machine code and PTX, so ask it what it chose.
std::string code_architecture(const hipDeviceProp_t& /*properties*/) {
  hipFuncAttributes attributes{};
  const hipError_t error = hipFuncGetAttributes(&attributes, probe_kernel());
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
    static_cast<void>(hipGetLastError());
    return {};
  }
  check_runtime(error, "a GPU is present but cannot be used");
  return concat("sm_", attributes.ptxVersion);
}

std::string driver_version() {
  int driver = 0;
  int runtime = 0;
  check_runtime(hipDriverGetVersion(&driver), "reading the driver's version");
  check_runtime(hipRuntimeGetVersion(&runtime), "reading the runtime's version");
  return concat("CUDA driver ", dotted(driver), ", runtime ", dotted(runtime));
}

int shared_limit(const hipDeviceProp_t& properties) {
  return static_cast<int>(properties.sharedMemPerBlockOptin);
}

void prepare_kernel(const GpuKernel& kernel, const Device& /*device*/) {
  hipFuncAttributes attributes{};
  check_runtime(hipFuncGetAttributes(&attributes, kernel.function), "loading a kernel");
  if (kernel.shared_bytes > 0) {
    check_runtime(hipFuncSetAttribute(kernel.function, hipFuncAttributeMaxDynamicSharedMemorySize,
                                      kernel.shared_bytes),
                  "reserving shared memory");
  }
}

// Clusters of more than 8 need permission. A GPU refuses a size that it has no room for.
int resident_clusters(const GpuKernel& kernel, int blocks) {
  cudaLaunchAttribute cluster{};
  const cudaLaunchConfig_t config = config_for(kernel, dim3(blocks), cluster);
  int count = 0;
  if (hipFuncSetAttribute(kernel.function, cudaFuncAttributeNonPortableClusterSizeAllowed, 1) !=
          hipSuccess ||
      cudaOccupancyMaxActiveClusters(&count, kernel.function, &config) != hipSuccess) {
    static_cast<void>(hipGetLastError());
    return 0;
  }
  return count;
}

// Programmatic dependent launch hides most of the gap between kernels on a stream.
hipError_t launch_kernel(const Device& device, isobit_stream stream, const GpuKernel& kernel,
                         dim3 grid, bool in_clusters, void** arguments) {
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = config_for(kernel, grid, attributes[1]);
  config.stream = static_cast<hipStream_t>(stream);
  config.attrs = attributes;
  // Every architecture with clusters also waits.
  config.numAttrs = in_clusters ? 2 : waits_for_earlier_work(device.architecture) ? 1 : 0;
  return cudaLaunchKernelExC(&config, kernel.function, arguments);
}

}  // namespace isobit::platform::vendor
