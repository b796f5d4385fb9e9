#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>

#include "base/float_mode.h"

namespace isobit {
namespace {

int64_t available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

ThreadPool::ThreadPool(int64_t limit) {
  const int64_t cores = available_cores();
  const int64_t threads = limit == 0 ? cores : std::min(limit, cores);
  try {
    while (size() < threads) workers_.emplace_back([this] { serve(); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(state_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Job::drain() {
  const DefaultFloatMode mode;
  for (int64_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
    call(body, begin, std::min(count, begin + grain));
  }
}

void ThreadPool::run(Job& job) {
  std::unique_lock owner(owner_, std::defer_lock);
  if (job.count <= job.grain || workers_.empty() || !owner.try_lock()) {
    job.drain();
    return;
  }
  std::unique_lock lock(state_);
  job_ = &job;
  ++generation_;
  lock.unlock();
  posted_.notify_all();
  job.drain();
  // Only workers that joined are waited for: one that the system has not woken costs nothing.
  lock.lock();
  job_ = nullptr;
  left_.wait(lock, [this] { return helping_ == 0; });
}

void ThreadPool::serve() {
  uint64_t served = 0;
  std::unique_lock lock(state_);
  while (true) {
    posted_.wait(lock, [&] { return stopping_ || (job_ != nullptr && generation_ != served); });
    if (stopping_) return;
    served = generation_;
    Job* job = job_;
    ++helping_;
    lock.unlock();
    job->drain();
    lock.lock();
    if (--helping_ == 0) left_.notify_one();
  }
}

}  // namespace isobit
