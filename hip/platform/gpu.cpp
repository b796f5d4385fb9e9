#include "platform/gpu.h"

#include <map>
#include <tuple>

#include "config.h"
#include "platform/gpu_clusters.h"
#include "platform/gpu_graphs.h"
#include "platform/runtime.h"
#include "platform/vendor.h"

namespace isobit::platform {
namespace {

void launch_grid(const Device& device, isobit_stream stream, const GpuKernel& kernel, Grid grid,
                 bool in_clusters, const void* params) {
  const DeviceScope scope(device.index);
  void* argument = const_cast<void*>(params);  // The runtime only copies it.
  const dim3 blocks(static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y));
  check_runtime(vendor::launch_kernel(device, stream, kernel, blocks, in_clusters, &argument),
                "launching a kernel");
}

}  // namespace

int gpu_count() {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error != hipSuccess && vendor::means_no_gpu(error)) {
    static_cast<void>(hipGetLastError());
    return 0;
  }
  check_runtime(error, "a GPU is present but cannot be used");
  return count;
}

Device open_gpu(int index) {
  const int count = gpu_count();
  if (count == 0) fail(ISOBIT_NO_DEVICE, "no " ISOBIT_GPU_VENDOR " GPU was found");
  if (index >= count) {
    fail(ISOBIT_NO_DEVICE, "options.device is ", index, ", but the last GPU is ", count - 1);
  }
  const DeviceScope scope(index);
  hipDeviceProp_t properties{};
  check_runtime(hipGetDeviceProperties(&properties, index), "reading the GPU's properties");

  Device device;
  device.backend = ISOBIT_BACKEND_GPU;
  device.index = index;
  device.name = properties.name;
  device.architecture = vendor::code_architecture(properties);
  device.driver = vendor::driver_version();
  device.wave_size = properties.warpSize;
  device.multiprocessors = properties.multiProcessorCount;
  device.shared_limit = vendor::shared_limit(properties);
  if (device.architecture.empty()) {
    const std::string needed = vendor::hardware_architecture(properties);
    fail(ISOBIT_UNSUPPORTED, "this build has no code for GPU ", index, " (", device.name, ", ",
         needed, "); it was built for " ISOBIT_ARCHITECTURES "(see -DISOBIT_ARCHITECTURES)",
         count > 1 ? "; 'isobit info' lists the other GPUs" : "");
  }
  for (const GpuKernel* kernel = GpuKernel::first; kernel != nullptr; kernel = kernel->next) {
    // One that is too large is never chosen here: see tuning::can_run.
    if (kernel->shared_bytes <= device.shared_limit) vendor::prepare_kernel(*kernel, device);
  }
  return device;
}

void launch_on_gpu(const Device& device, isobit_stream stream, const GpuKernel& kernel, Grid grid,
                   const void* params) {
  launch_grid(device, stream, kernel, grid, false, params);
}

// A model asks the same questions at every layer, so each thread keeps its answers.
int clusters_on_gpu(const Device& device, const GpuKernel& kernel, int blocks) {
  thread_local std::map<std::tuple<int, const GpuKernel*, int>, int> answers;
  const std::tuple question{device.index, &kernel, blocks};
  if (const auto found = answers.find(question); found != answers.end()) return found->second;
  const DeviceScope scope(device.index);
  return answers[question] = vendor::resident_clusters(kernel, blocks);
}

void launch_clusters_on_gpu(const Device& device, isobit_stream stream, const GpuKernel& kernel,
                            Grid grid, const void* params) {
  launch_grid(device, stream, kernel, grid, true, params);
}

void copy_and_wait(const Device& device, void* to, const void* from, int64_t bytes,
                   isobit_stream stream) {
  const DeviceScope scope(device.index);
  auto* const queue = static_cast<hipStream_t>(stream);
  check_runtime(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, queue), "copying memory");
  check_runtime(hipStreamSynchronize(queue), "waiting for a copy");
}

void fill_and_wait(const Device& device, void* to, uint8_t value, int64_t bytes,
                   isobit_stream stream) {
  const DeviceScope scope(device.index);
  auto* const queue = static_cast<hipStream_t>(stream);
  check_runtime(hipMemsetAsync(to, value, bytes, queue), "filling memory");
  check_runtime(hipStreamSynchronize(queue), "waiting for a fill");
}

MemoryAmounts gpu_memory_amounts(const Device& device) {
  const DeviceScope scope(device.index);
  size_t free = 0;
  size_t total = 0;
  check_runtime(hipMemGetInfo(&free, &total), "reading the size of the GPU's memory");
  return {static_cast<int64_t>(free), static_cast<int64_t>(total)};
}

void* allocate_on_gpu(const Device& device, int64_t bytes) {
  const DeviceScope scope(device.index);
  void* memory = nullptr;
  check_runtime(hipMalloc(&memory, bytes), concat("allocating ", bytes, " bytes").c_str());
  return memory;
}

void free_on_gpu(const Device& device, void* memory) {
  const DeviceScope scope(device.index);
  check_runtime(hipFree(memory), "freeing memory");
}

isobit_stream create_stream(const Device& device) {
  const DeviceScope scope(device.index);
  hipStream_t stream = nullptr;
  check_runtime(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "creating a stream");
  return stream;
}

void destroy_stream(const Device& device, isobit_stream stream) {
  const DeviceScope scope(device.index);
  check_runtime(hipStreamDestroy(static_cast<hipStream_t>(stream)), "destroying a stream");
}

void wait_for_stream(const Device& device, isobit_stream stream) {
  const DeviceScope scope(device.index);
  check_runtime(hipStreamSynchronize(static_cast<hipStream_t>(stream)), "running on the GPU");
}

// In any other mode, a capture would fail when some thread allocates.
void begin_capture(const Device& device, isobit_stream stream) {
  const DeviceScope scope(device.index);
  check_runtime(
      hipStreamBeginCapture(static_cast<hipStream_t>(stream), hipStreamCaptureModeRelaxed),
      "starting a capture");
}

void* end_capture(const Device& device, isobit_stream stream) {
  const DeviceScope scope(device.index);
  hipGraph_t captured = nullptr;
  check_runtime(hipStreamEndCapture(static_cast<hipStream_t>(stream), &captured),
                "capturing a graph");
  hipGraphExec_t graph = nullptr;
  const hipError_t error = hipGraphInstantiateWithFlags(&graph, captured, 0);
  static_cast<void>(hipGraphDestroy(captured));
  check_runtime(error, "building a graph");
  return graph;
}

void launch_graph(const Device& device, void* graph, isobit_stream stream) {
  const DeviceScope scope(device.index);
  check_runtime(
      hipGraphLaunch(static_cast<hipGraphExec_t>(graph), static_cast<hipStream_t>(stream)),
      "launching a graph");
}

void destroy_graph(const Device& device, void* graph) {
  const DeviceScope scope(device.index);
  check_runtime(hipGraphExecDestroy(static_cast<hipGraphExec_t>(graph)), "destroying a graph");
}

}  // namespace isobit::platform
