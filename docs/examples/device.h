// The memory, the stream and the graph that a program brings to isobit: CUDA's with -DWITH_CUDA,
// HIP's where HIP is defined, and the host's for any other context.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <memory>
#include <stdexcept>
#include <vector>

#include "isobit/core.h"

#if defined(WITH_CUDA)
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#elif defined(__HIP_PLATFORM_AMD__)
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#endif

namespace example {

// Memory lives as long as the device does.
class Device {
 public:
  using Work = std::function<void(isobit_stream)>;

  virtual ~Device() = default;

  virtual void* allocate(size_t bytes) { return buffers_.emplace_back(bytes).data(); }
  // In any direction, after all earlier work.
  virtual void copy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
  virtual void synchronize() {}
  virtual void capture(const Work& work) { work_ = work; }
  virtual void replay() { work_(nullptr); }

 private:
  std::list<std::vector<uint8_t>> buffers_;
  Work work_;
};

#ifdef GPU
class Gpu final : public Device {
 public:
  Gpu() { check(GPU(StreamCreateWithFlags)(&stream_, GPU(StreamNonBlocking))); }
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() override {
    for (void* memory : allocations_) static_cast<void>(GPU(Free)(memory));
    if (executable_ != nullptr) static_cast<void>(GPU(GraphExecDestroy)(executable_));
    static_cast<void>(GPU(StreamDestroy)(stream_));
  }

  void* allocate(size_t bytes) override {
    check(GPU(Malloc)(&allocations_.emplace_back(), bytes));
    return allocations_.back();
  }

  void copy(void* to, const void* from, size_t bytes) override {
    check(GPU(MemcpyAsync)(to, from, bytes, GPU(MemcpyDefault), stream_));
    check(GPU(StreamSynchronize)(stream_));
  }

  void synchronize() override { check(GPU(DeviceSynchronize)()); }

  void capture(const Work& work) override {
    GPU(Graph_t) graph = nullptr;
    check(GPU(StreamBeginCapture)(stream_, GPU(StreamCaptureModeGlobal)));
    work(stream_);
    check(GPU(StreamEndCapture)(stream_, &graph));
    check(GPU(GraphInstantiateWithFlags)(&executable_, graph, 0));
    check(GPU(GraphDestroy)(graph));
  }

  void replay() override { check(GPU(GraphLaunch)(executable_, stream_)); }

 private:
  static void check(GPU(Error_t) error) {
    if (error != GPU(Success)) throw std::runtime_error(GPU(GetErrorString)(error));
  }

  GPU(Stream_t) stream_ = nullptr;
  GPU(GraphExec_t) executable_ = nullptr;
  std::vector<void*> allocations_;
};
#endif

inline std::unique_ptr<Device> device_for(isobit_backend backend) {
  if (backend != ISOBIT_BACKEND_GPU) return std::make_unique<Device>();
#ifdef GPU
  return std::make_unique<Gpu>();
#else
  throw std::runtime_error("this program was built without a GPU runtime");
#endif
}

}  // namespace example
