// The threads of the CPU back end.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace isobit {

class ThreadPool {
 public:
  // At most `limit` threads, the caller's included, and never more than there are cores to run
  // them. 0 means no limit.
  explicit ThreadPool(int64_t limit);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int64_t size() const { return static_cast<int64_t>(workers_.size()) + 1; }

  // Calls body(begin, end) on the pieces of [0, count) that start at multiples of `grain`, in the
  // IEEE default floating-point mode, and returns when all are done. It does not allocate. While
  // the pool serves one caller, others work on their own thread. `body` must not throw.
  template <class Body>
  void for_each_range(int64_t count, int64_t grain, const Body& body) {
    Job job{.count = count,
            .grain = grain,
            .body = &body,
            .call = [](const void* erased, int64_t begin, int64_t end) {
              (*static_cast<const Body*>(erased))(begin, end);
            }};
    run(job);
  }

 private:
  struct Job {
    int64_t count;
    int64_t grain;
    const void* body;
    void (*call)(const void* body, int64_t begin, int64_t end);
    std::atomic<int64_t> next{0};

    void drain();
  };

  void run(Job& job);
  void serve();
  void stop();

  std::mutex owner_;  // Held by the caller that the workers are helping.
  std::mutex state_;
  std::condition_variable posted_;
  std::condition_variable left_;
  Job* job_ = nullptr;
  uint64_t generation_ = 0;
  int helping_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace isobit
