// The threads of the CPU back end.
#pragma once

#include <cstdint>

#include "base/process.h"

namespace isobit {

// A fork copies none of the workers, so in a child the pool has the caller's thread alone.
class ThreadPool {
 public:
  // At most `limit` threads, the caller's included, and never more than there are cores to run
  // them. 0 means no limit.
  explicit ThreadPool(int64_t limit);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int64_t size() const;

  // Calls body(begin, end) on the pieces of [0, count) that start at multiples of `grain`, in the
  // IEEE default floating-point mode, and returns when all are done. It does not allocate. While
  // the pool serves one caller, others work on their own thread. `body` must not throw.
  template <class Body>
  void for_each_range(int64_t count, int64_t grain, const Body& body) {
    run({.count = count,
         .grain = grain,
         .body = &body,
         .call = [](const void* erased, int64_t begin, int64_t end) {
           (*static_cast<const Body*>(erased))(begin, end);
         }});
  }

 private:
  struct Job {
    int64_t count;
    int64_t grain;
    const void* body;
    void (*call)(const void* body, int64_t begin, int64_t end);
  };
  class Workers;

  void run(const Job& job);

  ProcessMark process_;
  Workers* workers_;  // Owned, but only in the process that started them.
};

}  // namespace isobit
