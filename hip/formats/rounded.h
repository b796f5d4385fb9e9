// `linear`'s rounded activations, which the norms and `activation` write too. A chunk lies in the
// order that matrix units read it. docs/operators/linear.md gives the arithmetic.
#pragma once

#include <cstdint>

#include "isobit/linear.h"
#include "numerics/grid.h"
#include "numerics/indexing.h"

namespace isobit::linear {

using numerics::kChunk;

inline constexpr int kLineBytes = 128;

inline constexpr int32_t kMostRows = 1 << 24;
inline constexpr int32_t kMostInputs = 1 << 20;

// A chunk has four quarters of 16 pairs of neighbouring inputs. A lane holds a quarter, which is
// also the least run that has a scale of its own.
inline constexpr int kQuarters = 4;
inline constexpr int kQuarterInputs = kChunk / kQuarters;
inline constexpr int kPairs = kQuarterInputs / 2;

// One chunk of eight rows on the grid, a pair of f16 values to a word.
inline constexpr int kSlabRows = 8;
struct alignas(16) Slab {
  uint32_t word[kPairs][kSlabRows][kQuarters];
};

// A row of the product has a slot, and neighbouring slots that take one matrix make a batch.
struct alignas(16) Batch {
  int32_t first_slot;  // A multiple of kSlabRows.
  int32_t count;
  int32_t matrix;

  // Its count is not positive if it lies past the end.
  [[nodiscard]] ISOBIT_HOST_DEVICE Batch part(int32_t index, int32_t size) const {
    const int32_t left = count - index * size;
    return {first_slot + index * size, left < size ? left : size, matrix};
  }
};

// However the rows are shared among `experts` matrices.
ISOBIT_HOST_DEVICE constexpr int32_t most_batches(int32_t rows, int32_t experts, int32_t size) {
  const int32_t used = experts < 1 ? 1 : experts;
  return rows <= used ? rows : used + (rows - used) / size;
}

// The parts of rounded activations.
struct Rounded {
  Slab* slabs;    // [terms][chunks][slots / 8]
  float* ratios;  // [chunks][slots]
  float* units;   // [slots]
  int32_t slots;

  // The grouped form's. Otherwise null, and a row's slot is its number.
  int32_t* row_of_slot;  // -1 for a slot that only fills a slab.
  int32_t* used;  // The counts of slots, of batches, and of the items that have been claimed.
  Batch* batches;

  [[nodiscard]] ISOBIT_HOST_DEVICE Slab* slab(int chunk, int32_t slot) const {
    return slabs + (int64_t{chunk} * slots + slot) / kSlabRows;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE float* ratio(int chunk, int32_t slot) const {
    return ratios + int64_t{chunk} * slots + slot;
  }
};

// Where the parts of rounded activations lie, in bytes from their start. `experts` may be 0.
struct RoundedLayout {
  RoundedLayout(int64_t rows, int64_t inputs, isobit_precision precision, int64_t experts);

  [[nodiscard]] Rounded at(void* start) const;
  // With room to align it.
  [[nodiscard]] int64_t workspace_bytes() const { return bytes + kLineBytes; }

  bool grouped;
  int32_t slots;
  int64_t ratios;
  int64_t units;
  int64_t row_of_slot;
  int64_t batches;
  int64_t bytes;
};

// Where an operator of another family writes the rounded form of its y. It is absent without slabs.
struct RoundedOutput : Rounded {
  int32_t chunks;
  int32_t terms;

  // `start` may be null.
  static RoundedOutput at(void* start, int64_t rows, int64_t inputs, isobit_precision precision);

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_wanted() const { return slabs != nullptr; }
};

}  // namespace isobit::linear
