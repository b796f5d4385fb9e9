#include "harness/machine.h"

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "config.h"
#include "runtime/context.h"

namespace isobit::tools {
namespace {

double time_on_host(const Machine::Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work(nullptr);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class HostRecording final : public Recording {
 public:
  explicit HostRecording(Machine::Work work) : work_(std::move(work)) {}
  double replay() override { return time_on_host(work_); }

 private:
  Machine::Work work_;
};

class HostMachine final : public Machine {
 public:
  [[nodiscard]] bool is_host() const override { return true; }

  std::shared_ptr<uint8_t> allocate(int64_t bytes) override {
    static constexpr std::align_val_t kAlignment{256};
    return {static_cast<uint8_t*>(operator new(bytes, kAlignment)),
            [](uint8_t* memory) { operator delete(memory, kAlignment); }};
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* to, uint8_t value, int64_t bytes) override { std::memset(to, value, bytes); }
  void synchronize() override {}
  isobit_stream stream() override { return nullptr; }
  void copy_on_stream(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }

  std::unique_ptr<Recording> record(const Work& work) override {
    return std::make_unique<HostRecording>(work);
  }
  double time(const Work& work) override { return time_on_host(work); }
};

}  // namespace

Machine& machine_of(const isobit_context& context) {
  if constexpr (ISOBIT_HAS_GPU) {
    if (context.device.backend == ISOBIT_BACKEND_GPU) {
      // Never destroyed: at exit the GPU runtime may already be gone.
      static auto* machines = new std::map<int, std::unique_ptr<Machine>>;
      static std::mutex mutex;
      const std::scoped_lock lock(mutex);
      std::unique_ptr<Machine>& machine = (*machines)[context.device.index];
      if (!machine) machine = make_gpu_machine(context.device.index);
      return *machine;
    }
  }
  static HostMachine host;
  return host;
}

}  // namespace isobit::tools
