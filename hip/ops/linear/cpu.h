// What the family's CPU code shares.
#pragma once

#include "formats/rounded_slots.h"
#include "ops/linear/problems.h"

namespace isobit {
class ThreadPool;
}

namespace isobit::linear {

// The rows that share the decoding of a record. Their totals take 32 KiB of a thread's stack.
constexpr int batch_size(int terms) { return 128 / terms; }

// Fills `slots` slots of rounded activations, a multiple of kSlabRows.
void round_slots(ThreadPool& threads, const Rounding& work, int32_t slots);

}  // namespace isobit::linear
