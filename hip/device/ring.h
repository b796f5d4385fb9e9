// Stages in shared memory that some threads fill by copies while others drain them in order.
#pragma once

#include <cstdint>

#include "platform/bulk_copy.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

template <int kStages>
struct RingGates {
  platform::Gate filled[kStages];
  platform::Gate drained[kStages];
};

#if ISOBIT_BULK_COPY

// A thread's place in a ring.
template <int kStages>
class RingCursor {
 public:
  ISOBIT_DEVICE explicit RingCursor(RingGates<kStages>& gates, int stage = 0)
      : gates_(gates), stage_(stage) {}

  // By one thread for each stage, before a barrier. `readers` threads arrive when they have drained
  // it.
  ISOBIT_DEVICE void set_up(int readers, int writers = 1) {
    platform::set_up(gates_.filled[stage_], writers);
    platform::set_up(gates_.drained[stage_], readers);
  }

  [[nodiscard]] ISOBIT_DEVICE int stage() const { return stage_; }

  // `stages` must divide kStages.
  ISOBIT_DEVICE void advance(int stages = 1) {
    stage_ += stages;
    if (stage_ >= kStages) {
      stage_ -= kStages;
      parity_ ^= 1;
    }
  }

  // Waits until the stage is free, and gives the gate at which its writers arrive.
  ISOBIT_DEVICE platform::Gate& await_drained() {
    platform::await(gates_.drained[stage_], parity_ ^ 1);
    return gates_.filled[stage_];
  }

  // Likewise for the only writer. Bulk copies of `bytes` in all must then go to the gate.
  ISOBIT_DEVICE platform::Gate& begin_filling(uint32_t bytes) {
    platform::arrive_and_expect(await_drained(), bytes);
    return gates_.filled[stage_];
  }

  ISOBIT_DEVICE void await_filled() { platform::await(gates_.filled[stage_], parity_); }

 private:
  RingGates<kStages>& gates_;
  int stage_;
  uint32_t parity_ = 0;
};

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
