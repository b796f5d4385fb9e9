#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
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
    std::unique_lock lock(state_);
    pieces_ = &pieces;
    ++generation_;
    lock.unlock();
    posted_.notify_all();
    pieces.drain();
    // Only workers that joined are waited for: one that the system has not woken costs nothing.
    lock.lock();
    pieces_ = nullptr;
    left_.wait(lock, [this] { return helping_ == 0; });
  }

 private:
  void serve() {
    uint64_t served = 0;
    std::unique_lock lock(state_);
    while (true) {
      posted_.wait(lock,
                   [&] { return stopping_ || (pieces_ != nullptr && generation_ != served); });
      if (stopping_) return;
      served = generation_;
      Pieces* pieces = pieces_;
      ++helping_;
      lock.unlock();
      pieces->drain();
      lock.lock();
      if (--helping_ == 0) left_.notify_one();
    }
  }

  void stop() {
    {
      const std::scoped_lock lock(state_);
      stopping_ = true;
    }
    posted_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::mutex owner_;  // Held by the caller that the workers are helping.
  std::mutex state_;
  std::condition_variable posted_;
  std::condition_variable left_;
  Pieces* pieces_ = nullptr;
  uint64_t generation_ = 0;
  int helping_ = 0;
  bool stopping_ = false;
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
