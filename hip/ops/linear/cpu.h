// What the family's CPU code shares.
#pragma once

#include <array>

#include "ops/linear/problems.h"

namespace isobit {
class ThreadPool;
}

namespace isobit::linear {

using Chunk = std::array<float, kChunk>;

// Fills `slots` slots of rounded activations, a multiple of kSlabRows.
void round_slots(ThreadPool& threads, const Rounding& work, int32_t slots);

// The unit of a row with these steps.
template <class StepAt>
float unit_of(int count, const StepAt& step_at) {
  float largest = 0;
  for (int i = 0; i < count; ++i) largest = numerics::larger_step(largest, step_at(i));
  const numerics::RowGauge gauge(largest);
  uint32_t shares = 0;
  for (int i = 0; i < count; ++i) shares += gauge.share(step_at(i));
  return gauge.unit(shares);
}

}  // namespace isobit::linear
