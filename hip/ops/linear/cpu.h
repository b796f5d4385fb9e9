// What the family's CPU code shares.
#pragma once

#include <array>

#include "formats/rounded_slots.h"
#include "ops/linear/problems.h"

namespace isobit {
class ThreadPool;
}

namespace isobit::linear {

// The rows that share the decoding of a record. Their totals take 32 KiB of a thread's stack.
constexpr int batch_size(int terms) { return 128 / terms; }

// layout.h's order of a record's rows, as tables for vector code.
template <int (*kPlace)(int)>
inline constexpr auto kPlaces = [] {
  std::array<int32_t, kTileOutputs> places{};
  for (int i = 0; i < kTileOutputs; ++i) places[i] = kPlace(i);
  return places;
}();
inline constexpr auto kRowOfOutput = kPlaces<row_of_output>;
inline constexpr auto kOutputOfRow = kPlaces<output_of_row>;

// Fills `slots` slots of rounded activations, a multiple of kSlabRows.
void round_slots(ThreadPool& threads, const Rounding& work, int32_t slots);

}  // namespace isobit::linear
