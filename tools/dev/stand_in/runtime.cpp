// The HIP functions that isobit calls. Memory is the host's, and each call finishes before it
// returns, so streams and events hold nothing. A capture takes all of its thread's launches.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "stand_in/bundle.h"
#include "stand_in/gpus.h"
#include "stand_in/graph.h"
#include "stand_in/refusal.h"

namespace isobit::stand_in {
namespace {

// What the compiler hands to __hipRegisterFatBinary.
struct BundleWrapper {
  uint32_t magic;
  uint32_t version;
  const char* bundle;
};

struct Registry {
  std::mutex mutex;
  std::list<Bundle> bundles;
  std::map<const void*, std::pair<Bundle*, std::string>> functions;
};

// Kernel files register before this library's globals are sure to exist.
Registry& registry() {
  static Registry one;
  return one;
}

thread_local int current_gpu = 0;
thread_local hipError_t last_error = hipSuccess;
thread_local std::string last_reason;
thread_local std::unique_ptr<Graph> capture;

const Gpu& gpu_at(int index) {
  if (index < 0 || index >= std::ssize(gpus())) {
    refuse(hipErrorInvalidDevice, "there is no GPU ", index);
  }
  return gpus()[index];
}

const Kernel& kernel_of(const void* function) {
  const auto found = registry().functions.find(function);
  if (found == registry().functions.end()) {
    refuse(hipErrorInvalidDeviceFunction, "the function is not a kernel");
  }
  const auto& [bundle, name] = found->second;
  // As in ROCm 6, a GPU without code ends the loading for those after it too.
  for (int earlier = 0; earlier < current_gpu; ++earlier)
    bundle->kernel(gpu_at(earlier).target(), name);
  return bundle->kernel(gpu_at(current_gpu).target(), name);
}

template <class Body>
hipError_t serve(const Body& body) {
  try {
    const std::scoped_lock lock(registry().mutex);
    body();
    return hipSuccess;
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    last_reason = std::string("the stand-in HIP runtime: ") + error.what();
    return last_error = refusal != nullptr ? refusal->code : hipErrorUnknown;
  }
}

template <class Handle>
hipError_t make_handle(Handle* handle) {
  *handle = reinterpret_cast<Handle>(&registry());
  return hipSuccess;
}

// A time taken here could be mistaken for a GPU's, or end up in a tuning table.
hipError_t no_timing() {
  return serve([] { refuse(hipErrorNotSupported, "it takes no timings"); });
}

}  // namespace
}  // namespace isobit::stand_in

using namespace isobit::stand_in;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __hipRegisterFatBinary(const BundleWrapper* wrapper) {
  const std::scoped_lock lock(registry().mutex);
  return &registry().bundles.emplace_back(wrapper->bundle);
}
void __hipRegisterFunction(Bundle* bundle, const void* function, char*, const char* name, unsigned,
                           void*, void*, void*, void*, int*) {
  const std::scoped_lock lock(registry().mutex);
  registry().functions[function] = {bundle, name};
}
// Device constants are part of the code object, and the host never reads them.
void __hipRegisterVar(void*, void*, char*, char*, int, size_t, int, int) {}
void __hipUnregisterFatBinary(void*) {}
// The compiler's launch stubs name this, but isobit launches through hipLaunchKernel.
hipError_t __hipPopCallConfiguration(dim3*, dim3*, size_t*, hipStream_t*) {
  return serve([] { refuse(hipErrorNotSupported, "it has no <<<...>>> launches"); });
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
// The reason for this thread's last failure says more than its code would.
const char* hipGetErrorString(hipError_t error) {
  return error == hipSuccess ? "no error" : last_reason.c_str();
}

hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }
hipError_t hipRuntimeGetVersion(int* version) {
  return serve([&] { *version = 0; });
}
hipError_t hipGetDeviceCount(int* count) {
  return serve([&] { *count = static_cast<int>(gpus().size()); });
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int index) {
  return serve([&] { *properties = gpu_at(index).properties(); });
}
hipError_t hipGetDevice(int* index) {
  return serve([&] { *index = current_gpu; });
}
hipError_t hipSetDevice(int index) {
  return serve([&] {
    gpu_at(index);
    current_gpu = index;
  });
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* function) {
  return serve([&] {
    const Kernel& kernel = kernel_of(function);
    *attributes = {};
    attributes->maxThreadsPerBlock = static_cast<int>(kernel.max_threads);
    attributes->sharedSizeBytes = kernel.static_shared_bytes;
  });
}
hipError_t hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** values,
                           size_t shared_bytes, hipStream_t) {
  return serve([&] {
    const Gpu& gpu = gpu_at(current_gpu);
    if (capture) return capture->add(gpu, kernel_of(function), grid, block, shared_bytes, values);
    gpu.launch(kernel_of(function), grid, block, shared_bytes, values);
  });
}

hipError_t hipMalloc(void** memory, size_t bytes) {
  return serve([&] {
    if (posix_memalign(memory, 256, bytes) != 0) {
      refuse(hipErrorOutOfMemory, "cannot allocate ", bytes, " bytes");
    }
  });
}
hipError_t hipFree(void* memory) {
  return serve([&] { std::free(memory); });
}
hipError_t hipMemset(void* to, int value, size_t bytes) {
  return serve([&] { std::memset(to, value, bytes); });
}
hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t) {
  return hipMemset(to, value, bytes);
}
hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  return serve([&] { *free = *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); });
}
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind) {
  return serve([&] { std::memcpy(to, from, bytes); });
}
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t) {
  return hipMemcpy(to, from, bytes, kind);
}

hipError_t hipDeviceSynchronize() { return hipSuccess; }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return make_handle(stream); }
hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t) {
  return serve([] {
    if (capture) refuse(hipErrorStreamCaptureUnsupported, "a capture cannot wait");
  });
}
hipError_t hipEventCreate(hipEvent_t* event) { return make_handle(event); }
hipError_t hipEventDestroy(hipEvent_t) { return hipSuccess; }

hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return no_timing(); }
hipError_t hipEventSynchronize(hipEvent_t) { return no_timing(); }
hipError_t hipEventElapsedTime(float*, hipEvent_t, hipEvent_t) { return no_timing(); }

hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode) {
  return serve([] {
    if (capture) refuse(hipErrorIllegalState, "a capture has begun already");
    capture = std::make_unique<Graph>();
  });
}
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t* graph) {
  return serve([&] {
    if (!capture) refuse(hipErrorIllegalState, "no capture has begun");
    *graph = reinterpret_cast<hipGraph_t>(capture.release());
  });
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* made, hipGraph_t graph,
                                        unsigned long long) {
  return serve([&] {
    *made = reinterpret_cast<hipGraphExec_t>(new Graph(*reinterpret_cast<Graph*>(graph)));
  });
}
hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t) {
  return serve([&] { reinterpret_cast<Graph*>(graph)->launch(); });
}
hipError_t hipGraphDestroy(hipGraph_t graph) {
  return serve([&] { delete reinterpret_cast<Graph*>(graph); });
}
hipError_t hipGraphExecDestroy(hipGraphExec_t graph) {
  return serve([&] { delete reinterpret_cast<Graph*>(graph); });
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
