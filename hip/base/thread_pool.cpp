#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "base/float_mode.h"

namespace isobit {
namespace {

int64_t available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

// Where threads wait for a condition on atomics. Waking a thread takes as long as a small model's
// whole product, and such calls come in runs, so a thread watches for a while before it sleeps.
class Signal {
 public:
  template <class Condition>
  void await(const Condition& holds) {
    if (holds()) return;
    for (const auto end = Clock::now() + kWatch; Clock::now() < end;) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
      if (holds()) return;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, holds);
    --sleepers_;
  }

  // After a change that may make the condition hold.
  void raise() {
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kWatch{100};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_{0};
};

}  // namespace

class ThreadPool::Workers {
 public:
  // A job, and how much of it has been handed out.
  struct Pieces {
    const Job& job;
    std::atomic<int64_t> next{0};

    void drain() {
      const DefaultFloatMode mode;
      for (int64_t begin = take(); begin < job.count; begin = take()) {
        job.call(job.body, begin, std::min(job.count, begin + job.grain));
      }
    }
    int64_t take() { return next.fetch_add(job.grain); }
  };

  explicit Workers(int64_t count) {
    try {
      while (size() < count) threads_.emplace_back([this] { serve(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  ~Workers() { stop(); }

  [[nodiscard]] int64_t size() const { return std::ssize(threads_); }

  void help_with(Pieces& pieces) {
    const std::unique_lock owner(owner_, std::try_to_lock);
    if (!owner) return pieces.drain();
    pieces_ = &pieces;
    helping_ = kOpen;
    ++generation_;
    posted_.raise();
    pieces.drain();
    // Only workers that joined are waited for: one that the system has not woken costs nothing.
    helping_ -= kOpen;
    left_.await([this] { return helping_ == 0; });
  }

 private:
  static constexpr int kOpen = 1 << 30;

  bool join() {
    for (int seen = helping_; seen >= kOpen;) {
      if (helping_.compare_exchange_weak(seen, seen + 1)) return true;
    }
    return false;
  }

  void serve() {
    for (uint64_t served = 0;;) {
      posted_.await([&] { return generation_ != served; });
      served = generation_;
      if (stopping_) return;
      if (!join()) continue;
      pieces_->drain();
      if (--helping_ == 0) left_.raise();
    }
  }

  void stop() {
    stopping_ = true;
    ++generation_;
    posted_.raise();
    for (std::thread& thread : threads_) thread.join();
  }

  std::mutex owner_;  // Held by the caller that the workers are helping.
  Signal posted_;
  Signal left_;
  Pieces* pieces_ = nullptr;  // For workers that have joined.
  std::atomic<uint64_t> generation_{0};
  std::atomic<int> helping_{0};  // The workers that have joined, plus kOpen while more may.
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int64_t limit) {
  const int64_t cores = available_cores();
  workers_ = new Workers((limit == 0 ? cores : std::min(limit, cores)) - 1);
}

// A child never touches the workers' state, not even to free it: threads that it lacks hold its
// locks and wait on its conditions.
ThreadPool::~ThreadPool() {
  if (!process_.is_inherited()) delete workers_;
}

int64_t ThreadPool::size() const { return process_.is_inherited() ? 1 : workers_->size() + 1; }

void ThreadPool::run(const Job& job) {
  Workers::Pieces pieces{job};
  if (job.count <= job.grain || size() == 1) return pieces.drain();
  workers_->help_with(pieces);
}

}  // namespace isobit
