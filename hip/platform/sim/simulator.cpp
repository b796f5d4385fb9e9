#include "platform/sim/simulator.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/float_mode.h"
#include "platform/sim/fiber.h"

namespace isobit::sim {

thread_local constinit Position position;

namespace {

[[maybe_unused]] const bool registered = simulator_is_linked = true;

constexpr int kConvergedRun = 32;  // Lanes that NVIDIA requires at the same exchange.
constexpr std::align_val_t kSharedAlignment{128};

enum class State { kReady, kAtBarrier, kAtExchange, kAtInstruction, kAsleep, kReturned };

struct Thread {
  State state = State::kReady;
  int offered = 0;
  int source = 0;
  int received = 0;
  WaveInstruction instruction = nullptr;
};

class Scheduler {  // NOLINT(bugprone-random-generator-seed): seeded for each grid.
 public:
  void run_grid(const Device& device, platform::Grid grid, const Kernel& kernel);

  [[nodiscard]] int wave_size() const { return wave_size_; }
  [[nodiscard]] std::string_view architecture() const { return architecture_; }

  void wait(State state) {
    threads_[current_].state = state;
    fibers_[current_]->suspend();
  }

  int exchange(int value, unsigned lane) {
    Thread& thread = threads_[current_];
    thread.offered = value;
    thread.source = current_ / wave_size_ * wave_size_ + static_cast<int>(lane);
    wait(State::kAtExchange);
    return thread.received;
  }

  void offer(WaveInstruction instruction, void* operands) {
    threads_[current_].instruction = instruction;
    operands_[current_] = operands;
    wait(State::kAtInstruction);
  }

  bool sleep() {
    if (fault_.empty()) wait(State::kAsleep);
    return fault_.empty();
  }

  void wake(int thread) {
    if (threads_[thread].state == State::kAsleep) make_ready(thread);
  }

  void report(const char* fault, int thread);

 private:
  static void run_thread();
  void run_block();
  void make_ready(int thread);
  void complete_exchange(int wave);
  void complete_instruction(int wave);

  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Thread> threads_;
  std::vector<void*> operands_;
  std::vector<int> ready_;
  std::vector<int> ready_in_wave_;
  std::mt19937_64 random_;
  const Kernel* kernel_ = nullptr;
  void* shared_ = nullptr;
  std::string_view architecture_;
  int wave_size_ = 0;
  int current_ = 0;
  std::string fault_;
};

thread_local Scheduler scheduler;

void Scheduler::run_thread() {
  scheduler.kernel_->body(scheduler.kernel_->params, scheduler.shared_);
  scheduler.threads_[scheduler.current_].state = State::kReturned;
}

void Scheduler::run_grid(const Device& device, platform::Grid grid, const Kernel& kernel) {
  if (std::cmp_greater(kernel.shared_bytes, device.shared_limit)) {
    fail(ISOBIT_DEVICE_ERROR, "simulator: a block needs ", kernel.shared_bytes,
         " bytes of shared memory, but the device has ", device.shared_limit);
  }
  const auto release = [](void* memory) { operator delete(memory, kSharedAlignment); };
  const std::unique_ptr<void, decltype(release)> shared(operator new(kernel.shared_bytes,
                                                                     kSharedAlignment),
                                                        release);
  while (std::ssize(fibers_) < kernel.threads) {
    fibers_.push_back(std::make_unique<Fiber>(run_thread, fibers_.size()));
  }
  kernel_ = &kernel;
  shared_ = shared.get();
  architecture_ = device.architecture;
  operands_.resize(kernel.threads);
  wave_size_ = device.wave_size;
  random_.seed(device.seed);
  fault_.clear();
  position.block_size = {static_cast<unsigned>(kernel.threads), 1, 1};
  position.grid_size = {static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), 1};

  std::vector<int64_t> blocks(grid.x * grid.y);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), random_);
  for (const int64_t block : blocks) {
    position.block = {static_cast<unsigned>(block % grid.x), static_cast<unsigned>(block / grid.x)};
    std::memset(shared_, kPoison, kernel.shared_bytes);
    run_block();
    if (!fault_.empty()) fail(ISOBIT_DEVICE_ERROR, "simulator: ", fault_);
  }
}

void Scheduler::run_block() {
  threads_.assign(kernel_->threads, Thread{});
  ready_in_wave_.assign((kernel_->threads + wave_size_ - 1) / wave_size_, 0);
  for (int thread = 0; thread < kernel_->threads; ++thread) make_ready(thread);
  while (!ready_.empty()) {
    std::swap(ready_[random_() % ready_.size()], ready_.back());
    current_ = ready_.back();
    ready_.pop_back();
    position.thread.x = current_;
    fibers_[current_]->resume();
    const int wave = current_ / wave_size_;
    if (--ready_in_wave_[wave] == 0) complete_exchange(wave);
    if (ready_in_wave_[wave] == 0) complete_instruction(wave);
    if (!ready_.empty()) continue;
    const auto sleeper = std::ranges::find(threads_, State::kAsleep, &Thread::state);
    if (sleeper != threads_.end()) {
      report("waits at a gate that no thread will open",
             static_cast<int>(sleeper - threads_.begin()));
      for (int thread = 0; thread < kernel_->threads; ++thread) wake(thread);
      continue;
    }
    // As on a GPU, a barrier does not wait for threads that have returned.
    for (int thread = 0; thread < kernel_->threads; ++thread) {
      if (threads_[thread].state == State::kAtBarrier) make_ready(thread);
    }
  }
}

void Scheduler::make_ready(int thread) {
  threads_[thread].state = State::kReady;
  ready_.push_back(thread);
  ++ready_in_wave_[thread / wave_size_];
}

// Runs when no lane of the wave can go on. After a fault the lanes are released all the same, so
// that every fiber runs to its end.
void Scheduler::complete_exchange(int wave) {
  const int begin = wave * wave_size_;
  const int end = std::min(begin + wave_size_, kernel_->threads);
  const auto exchanging = [&](int thread) {
    return thread < end && threads_[thread].state == State::kAtExchange;
  };
  for (int run = begin; run < end; run += kConvergedRun) {
    int at_barrier = -1;
    bool any_exchanging = false;
    for (int thread = run; thread < std::min(end, run + kConvergedRun); ++thread) {
      if (threads_[thread].state == State::kAtBarrier) at_barrier = thread;
      if (!exchanging(thread)) continue;
      any_exchanging = true;
      if (exchanging(threads_[thread].source)) {
        threads_[thread].received = threads_[threads_[thread].source].offered;
      } else {
        report("reads a lane that is not in the exchange", thread);
      }
    }
    if (any_exchanging && at_barrier >= 0) {
      report("waits at a barrier while its neighbours exchange lanes", at_barrier);
    }
  }
  for (int thread = begin; thread < end; ++thread) {
    if (exchanging(thread)) make_ready(thread);
  }
}

void Scheduler::complete_instruction(int wave) {
  const int begin = wave * wave_size_;
  const auto lanes =
      std::span(threads_).subspan(begin, std::min(wave_size_, kernel_->threads - begin));
  const auto waiting = std::ranges::count(lanes, State::kAtInstruction, &Thread::state);
  if (waiting == 0) return;
  const char* fault = waiting < wave_size_
                          ? "is in a wave of which only part reaches a matrix instruction"
                          : lanes[0].instruction(std::span(operands_).subspan(begin, wave_size_));
  if (fault != nullptr) report(fault, begin);
  for (int thread = begin; thread < begin + std::ssize(lanes); ++thread) {
    if (threads_[thread].state == State::kAtInstruction) make_ready(thread);
  }
}

void Scheduler::report(const char* fault, int thread) {
  if (!fault_.empty()) return;
  fault_ = concat("thread ", thread, " of block (", position.block.x, ", ", position.block.y, ") ",
                  fault);
}

}  // namespace

void run_grid(const Device& device, platform::Grid grid, const Kernel& kernel) {
  // A fiber keeps the floating-point mode in which it was made, so that is covered too.
  const DefaultFloatMode mode;
  scheduler.run_grid(device, grid, kernel);
}

std::string_view architecture() { return scheduler.architecture(); }

int wave_size() { return scheduler.wave_size(); }

void barrier() { scheduler.wait(State::kAtBarrier); }

int read_lane(int value, unsigned lane) { return scheduler.exchange(value, lane); }

bool sleep() { return scheduler.sleep(); }

void wake(int thread) { scheduler.wake(thread); }

void report_fault(const char* fault) {
  scheduler.report(fault, static_cast<int>(position.thread.x));
}

void run_on_wave(WaveInstruction instruction, void* operands) {
  scheduler.offer(instruction, operands);
}

}  // namespace isobit::sim
