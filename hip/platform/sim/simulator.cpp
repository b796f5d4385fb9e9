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
#include "platform/sim/cluster.h"
#include "platform/sim/fiber.h"

namespace isobit::sim {

thread_local constinit Position position;

namespace {

[[maybe_unused]] const bool registered = simulator_is_linked = true;

constexpr int kConvergedRun = 32;  // Lanes that NVIDIA requires at the same exchange.
constexpr std::align_val_t kSharedAlignment{128};

enum class State {
  kReady,
  kAtBarrier,
  kAtClusterBarrier,
  kAtExchange,
  kAtInstruction,
  kAsleep,
  kReturned
};

struct Thread {
  State state = State::kReady;
  int offered = 0;
  int source = 0;
  int received = 0;
  WaveInstruction instruction = nullptr;
};

class Scheduler {  // NOLINT(bugprone-random-generator-seed): seeded for each grid.
 public:
  // `together` neighbouring blocks run at a time. Their threads are numbered as one list.
  void run_grid(const Device& device, platform::Grid grid, const Kernel& kernel, int together);

  [[nodiscard]] int current() const { return current_; }

  void* in_block(unsigned block, void* own) {
    if (block >= shared_.size()) {
      report("names a block that is not in its cluster", current_);
      return own;
    }
    if (shared_.size() == 1) report("sends in a cluster of one block", current_);
    const size_t size = kernel_->threads;
    const auto has_returned = [](const Thread& each) { return each.state == State::kReturned; };
    if (std::ranges::all_of(std::span(threads_).subspan(block * size, size), has_returned)) {
      report("names a block that has ended", current_);
    }
    return shared_[block].get() + (static_cast<char*>(own) - own_shared());
  }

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
  struct Release {
    void operator()(char* memory) const { operator delete(memory, kSharedAlignment); }
  };

  [[nodiscard]] char* own_shared() const { return shared_[current_ / kernel_->threads].get(); }
  static void run_thread();
  void run_blocks();
  bool open_barrier(State barrier, int begin, int end);
  void release_waiting();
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
  std::vector<std::unique_ptr<char, Release>> shared_;
  unsigned first_block_ = 0;
  std::string_view architecture_;
  int wave_size_ = 0;
  int current_ = 0;
  std::string fault_;
};

thread_local Scheduler scheduler;

void Scheduler::run_thread() {
  scheduler.kernel_->body(scheduler.kernel_->params, scheduler.own_shared());
  scheduler.threads_[scheduler.current_].state = State::kReturned;
}

void Scheduler::run_grid(const Device& device, platform::Grid grid, const Kernel& kernel,
                         int together) {
  if (std::cmp_greater(kernel.shared_bytes, device.shared_limit)) {
    fail(ISOBIT_DEVICE_ERROR, "simulator: a block needs ", kernel.shared_bytes,
         " bytes of shared memory, but the device has ", device.shared_limit);
  }
  shared_.resize(together);
  for (auto& memory : shared_) {
    memory.reset(static_cast<char*>(operator new(kernel.shared_bytes, kSharedAlignment)));
  }
  const int threads = together * kernel.threads;
  while (std::ssize(fibers_) < threads) {
    fibers_.push_back(std::make_unique<Fiber>(run_thread, fibers_.size()));
  }
  kernel_ = &kernel;
  architecture_ = device.architecture;
  operands_.resize(threads);
  wave_size_ = device.wave_size;
  random_.seed(device.seed);
  fault_.clear();
  position.block_size = {static_cast<unsigned>(kernel.threads), 1, 1};
  position.grid_size = {static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), 1};

  std::vector<int64_t> groups(grid.x * grid.y / together);
  std::iota(groups.begin(), groups.end(), 0);
  std::shuffle(groups.begin(), groups.end(), random_);
  for (const int64_t group : groups) {
    first_block_ = static_cast<unsigned>(group * together % grid.x);
    position.block.y = static_cast<unsigned>(group * together / grid.x);
    for (const auto& memory : shared_) std::memset(memory.get(), kPoison, kernel.shared_bytes);
    threads_.assign(threads, Thread{});
    run_blocks();
    if (!fault_.empty()) fail(ISOBIT_DEVICE_ERROR, "simulator: ", fault_);
  }
}

void Scheduler::run_blocks() {
  const auto threads = static_cast<int>(threads_.size());
  ready_in_wave_.assign((threads + wave_size_ - 1) / wave_size_, 0);
  for (int thread = 0; thread < threads; ++thread) make_ready(thread);
  while (!ready_.empty()) {
    std::swap(ready_[random_() % ready_.size()], ready_.back());
    current_ = ready_.back();
    ready_.pop_back();
    position.thread.x = current_ % kernel_->threads;
    position.block.x = first_block_ + current_ / kernel_->threads;
    fibers_[current_]->resume();
    const int wave = current_ / wave_size_;
    if (--ready_in_wave_[wave] == 0) complete_exchange(wave);
    if (ready_in_wave_[wave] == 0) complete_instruction(wave);
    if (ready_.empty()) release_waiting();
  }
}

// As on a GPU, a barrier does not wait for threads that have returned.
bool Scheduler::open_barrier(State barrier, int begin, int end) {
  const auto is_elsewhere = [&](const Thread& thread) {
    return thread.state != barrier && thread.state != State::kReturned;
  };
  if (std::any_of(threads_.begin() + begin, threads_.begin() + end, is_elsewhere)) return false;
  for (int thread = begin; thread < end; ++thread) {
    if (threads_[thread].state == barrier) make_ready(thread);
  }
  return !ready_.empty();
}

// Runs when no thread can go on. It tries the block that ran last first, which so gets ahead.
void Scheduler::release_waiting() {
  const auto threads = static_cast<int>(threads_.size());
  const int size = kernel_->threads;
  for (int skipped = 0; skipped < threads; skipped += size) {
    const int begin = (current_ / size * size + skipped) % threads;
    if (open_barrier(State::kAtBarrier, begin, begin + size)) return;
  }
  if (open_barrier(State::kAtClusterBarrier, 0, threads)) return;
  const auto sleeper = std::ranges::find(threads_, State::kAsleep, &Thread::state);
  if (sleeper != threads_.end()) {
    report("waits at a gate that no thread will open",
           static_cast<int>(sleeper - threads_.begin()));
    for (int thread = 0; thread < threads; ++thread) wake(thread);
    return;
  }
  for (int thread = 0; thread < threads; ++thread) {
    if (threads_[thread].state == State::kReturned) continue;
    report("waits at one barrier while others of its block wait at another", thread);
    make_ready(thread);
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
  const int end = std::min(begin + wave_size_, static_cast<int>(threads_.size()));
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
  const auto lanes = std::span(threads_).subspan(
      begin, std::min(wave_size_, static_cast<int>(threads_.size()) - begin));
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
  fault_ = concat("thread ", thread % kernel_->threads, " of block (",
                  first_block_ + thread / kernel_->threads, ", ", position.block.y, ") ", fault);
}

}  // namespace

void run_grid(const Device& device, platform::Grid grid, const Kernel& kernel) {
  // A fiber keeps the floating-point mode in which it was made, so that is covered too.
  const DefaultFloatMode mode;
  scheduler.run_grid(device, grid, kernel, 1);
}

void run_clusters(const Device& device, platform::Grid grid, const Kernel& kernel) {
  const DefaultFloatMode mode;
  scheduler.run_grid(device, grid, kernel, static_cast<int>(grid.x));
}

void cluster_barrier() { scheduler.wait(State::kAtClusterBarrier); }

void* in_block(unsigned block, void* own) { return scheduler.in_block(block, own); }

int thread_in_cluster() { return scheduler.current(); }

std::string_view architecture() { return scheduler.architecture(); }

int wave_size() { return scheduler.wave_size(); }

void barrier() { scheduler.wait(State::kAtBarrier); }

int read_lane(int value, unsigned lane) { return scheduler.exchange(value, lane); }

bool sleep() { return scheduler.sleep(); }

void wake(int thread) { scheduler.wake(thread); }

void report_fault(const char* fault) { scheduler.report(fault, scheduler.current()); }

void run_on_wave(WaveInstruction instruction, void* operands) {
  scheduler.offer(instruction, operands);
}

}  // namespace isobit::sim
