// machine.h on the HIP runtime.
#include <algorithm>
#include <type_traits>

#include "harness/machine.h"
#include "platform/runtime.h"

namespace isobit::tools {
namespace {

using platform::check_runtime;
using platform::DeviceScope;

template <class Handle, hipError_t (*kDestroy)(Handle)>
struct Destroy {
  void operator()(Handle handle) const { static_cast<void>(kDestroy(handle)); }
};
template <class Handle, hipError_t (*kDestroy)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, kDestroy>>;
using Graph = Owned<hipGraph_t, hipGraphDestroy>;
using Executable = Owned<hipGraphExec_t, hipGraphExecDestroy>;
using Event = Owned<hipEvent_t, hipEventDestroy>;

Event make_event() {
  hipEvent_t event = nullptr;
  check_runtime(hipEventCreate(&event), "creating an event");
  return Event(event);
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(Machine& machine, Executable graph)
      : machine_(machine), graph_(std::move(graph)) {}

  double replay() override {
    return machine_.time([this](isobit_stream stream) {
      check_runtime(hipGraphLaunch(graph_.get(), static_cast<hipStream_t>(stream)),
                    "launching a graph");
    });
  }

 private:
  Machine& machine_;
  Executable graph_;
};

class GpuMachine final : public Machine {
 public:
  explicit GpuMachine(int index) : index_(index) {
    const DeviceScope scope(index_);
    check_runtime(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking), "creating a stream");
    start_ = make_event();
    stop_ = make_event();
  }

  [[nodiscard]] bool is_host() const override { return false; }

  std::shared_ptr<uint8_t> allocate(int64_t bytes) override {
    const DeviceScope scope(index_);
    void* memory = nullptr;
    check_runtime(hipMalloc(&memory, std::max<int64_t>(bytes, 1)), "allocating GPU memory");
    return {static_cast<uint8_t*>(memory), Destroy<void*, hipFree>{}};
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes == 0) return;
    const DeviceScope scope(index_);
    synchronize();
    check_runtime(hipMemcpy(to, from, bytes, hipMemcpyDefault), "copying memory");
    synchronize();
  }

  void fill(void* to, uint8_t value, int64_t bytes) override {
    const DeviceScope scope(index_);
    synchronize();
    check_runtime(hipMemset(to, value, bytes), "filling GPU memory");
    synchronize();
  }

  void synchronize() override {
    const DeviceScope scope(index_);
    check_runtime(hipDeviceSynchronize(), "running on the GPU");
  }

  isobit_stream stream() override { return stream_; }

  void copy_on_stream(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    check_runtime(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream_), "copying memory");
  }

  std::unique_ptr<Recording> record(const Work& work) override {
    const DeviceScope scope(index_);
    const Graph graph = capture(work);
    hipGraphExec_t executable = nullptr;
    check_runtime(hipGraphInstantiateWithFlags(&executable, graph.get(), 0), "building a graph");
    return std::make_unique<GraphRecording>(*this, Executable(executable));
  }

  double time(const Work& work) override {
    const DeviceScope scope(index_);
    check_runtime(hipEventRecord(start_.get(), stream_), "recording an event");
    work(stream_);
    check_runtime(hipEventRecord(stop_.get(), stream_), "recording an event");
    check_runtime(hipEventSynchronize(stop_.get()), "running on the GPU");
    float milliseconds = 0;
    check_runtime(hipEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "reading a time");
    return milliseconds * 1e-3;
  }

 private:
  Graph capture(const Work& work) {
    check_runtime(hipStreamBeginCapture(stream_, hipStreamCaptureModeGlobal), "starting a capture");
    hipGraph_t graph = nullptr;
    try {
      work(stream_);
    } catch (...) {
      if (hipStreamEndCapture(stream_, &graph) == hipSuccess) Graph::deleter_type{}(graph);
      throw;
    }
    check_runtime(hipStreamEndCapture(stream_, &graph), "capturing a graph");
    return Graph(graph);
  }

  int index_;
  hipStream_t stream_ = nullptr;
  Event start_;
  Event stop_;
};

}  // namespace

std::unique_ptr<Machine> make_gpu_machine(int index) { return std::make_unique<GpuMachine>(index); }

}  // namespace isobit::tools
