// What the CPU does once for each slot of rounded activations.
#pragma once

#include <algorithm>
#include <array>

#include "formats/rounded.h"

namespace isobit::linear {

using Chunk = std::array<float, kChunk>;

// Enough work for a thread's turn, in whole slabs so that threads share no
// cache line.
inline int64_t rows_for_a_turn(int chunks) { return kSlabRows * ceil_div(32, std::max(chunks, 1)); }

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

// Until its row's unit is known, each step waits in its ratio's place.
inline void steps_to_ratios(const Rounded& rounded, int chunks, int32_t slot, float unit) {
  rounded.units[slot] = unit;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    *rounded.ratio(chunk, slot) = numerics::ratio_of(*rounded.ratio(chunk, slot), unit);
  }
}

// A slot that only fills a slab is a row of zeros. With one row of x there are seven of them.
inline void clear_slot(const RoundedOutput& to, int32_t slot) {
  for (int chunk = 0; chunk < to.terms * to.chunks; ++chunk) {
    for (auto& pair : to.slab(chunk, slot)->word) std::ranges::fill(pair[slot % kSlabRows], 0);
  }
  for (int chunk = 0; chunk < to.chunks; ++chunk) *to.ratio(chunk, slot) = 0;
  to.units[slot] = 0;
}

}  // namespace isobit::linear
