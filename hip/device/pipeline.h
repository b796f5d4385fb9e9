// Stages in shared memory that threads fill from global memory, ahead of the step that reads them.
//
// Step s has stage s % kStages. After prime(), a thread does this for each step:
//   await()                  its own copies for the step have arrived
//   a barrier                so have the others', and all have left the step before
//   copy(...)                to stage(s + kAhead), unless there is no such step
//   arithmetic               on stage(s)
#pragma once

#include "platform/staging.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

template <class Stage, int kStages>
class Pipeline {
  static_assert(kStages >= 2);

 public:
  static constexpr int kAhead = kStages - 1;

  ISOBIT_DEVICE explicit Pipeline(Stage* stages) : stages_(stages) {}

  [[nodiscard]] ISOBIT_DEVICE Stage& stage(unsigned step) const { return stages_[step % kStages]; }

  // For a kernel that keeps the stage's number in place of the step's.
  [[nodiscard]] ISOBIT_DEVICE Stage& at(int number) const { return stages_[number]; }
  ISOBIT_DEVICE static int after(int number) {
    return kStages == 2 ? number ^ 1 : (number + 1) % kStages;
  }

  // Calls fill(step), which copies, for the first kAhead steps, whether or not they exist.
  template <class Fill>
  ISOBIT_DEVICE void prime(const Fill& fill) {
    ISOBIT_UNROLL
    for (int step = 0; step < kAhead; ++step) {
      if (step > 0) copies_.end_group();
      fill(step);
    }
  }

  // Of a Vector, or of four bytes.
  template <class T>
  ISOBIT_DEVICE void copy(T& target, const void* source) {
    copies_.start(target, source);
  }

  // For the earliest of the kAhead steps that are on their way.
  ISOBIT_DEVICE void await() { copies_.template wait<kAhead - 1>(); }

 private:
  Stage* stages_;
  platform::StagedCopies copies_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
