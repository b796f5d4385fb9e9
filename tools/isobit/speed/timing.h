// The one timing method, for bench and tune: the median replay of a graph of at least 16 calls that
// rotate over about 300 MB of random buffers, in at most 64 sets.
#pragma once

#include <deque>
#include <memory>

#include "harness/execute.h"

namespace isobit::bench {

// A workload's sets of buffers.
class Rotation {
 public:
  Rotation(const Context& context, const tools::Workload& workload);

  [[nodiscard]] tools::BoundCase& first() { return sets_.front(); }
  [[nodiscard]] int64_t bytes_per_call() const { return bytes_; }

  // Records the calls under `context`, and warms them up.
  void record(Context context);

  // One replay of what was recorded, in seconds for each call.
  double replay() { return recording_->replay() / static_cast<double>(calls_); }

  // The median of replays that take about `seconds` together.
  double median(double seconds);

 private:
  tools::Case given_;
  std::deque<tools::BoundCase> sets_;
  int64_t bytes_ = 0;
  int64_t calls_ = 0;
  std::unique_ptr<tools::Recording> recording_;
};

// Bytes read plus bytes written in a second, by the runtime's own copy of a large buffer. On the
// CPU that is memcpy on the context's threads.
double copy_ceiling(const Context& context);

// Selected workloads that have one of `uses`. Fails if there are none, or on a simulator.
std::vector<tools::Workload> select_workloads(const Context& context, const std::string& filter,
                                              int uses);

}  // namespace isobit::bench
