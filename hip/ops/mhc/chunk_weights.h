// Takes a chunk of a packed fn to where chunk_terms.h wants it.
#pragma once

#include "ops/mhc/chunk_terms.h"
#include "platform/prefetch.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// For a block that keeps all of them in shared memory.
struct SharedWeights {
  Vector limbs[kWeightRuns][kTeam];
  ChunkScales scales;
};

#if ISOBIT_BULK_COPY

// A lane's share, with kCount of its runs. Rows that do not exist repeat the last.
template <int kCount = kWeightRuns>
class ChunkWeights : ChunkLane {
 public:
  ISOBIT_DEVICE ChunkWeights(const PackedFn& packed, int chunk, int first_run = 0)
      : packed_(packed), chunk_(chunk), first_run_(first_run) {}

  ISOBIT_DEVICE void prefetch() const {
    platform::prefetch(own_factors());
    platform::prefetch(own_step());
    ISOBIT_UNROLL
    for (int k = 0; k < kCount; k += kStreams) platform::prefetch(own_run(k));
  }

  ISOBIT_DEVICE void load() {
    factors_ = platform::load_aligned<Vector>(own_factors());
    step_ = *own_step();
    ISOBIT_UNROLL
    for (int k = 0; k < kCount; ++k) runs_[k] = platform::load_aligned<Vector>(own_run(k));
  }

  // Two words of high limbs, and two of low ones. A low limb is an integer's own low byte, which
  // also holds the carry into the high one.
  [[nodiscard]] ISOBIT_DEVICE Vector limbs(int k) const {
    const Vector& run = runs_[k];
    Vector limbs;
    ISOBIT_UNROLL
    for (int w = 0; w < Unit::kWords; ++w) {
      const uint32_t high = platform::permute_bytes(run.word[2 * w], run.word[2 * w + 1], 0x7531);
      const uint32_t low = platform::permute_bytes(run.word[2 * w], run.word[2 * w + 1], 0x6420);
      limbs.word[w] = ((high & 0x7f7f7f7fU) + (low >> 7 & 0x01010101U)) ^ (high & 0x80808080U);
      limbs.word[Unit::kWords + w] = low;
    }
    return limbs;
  }

  ISOBIT_DEVICE void stage(ChunkScales& scales) const {
    scales.factors[lane()] = factors_;
    if (lane() < kGateRows) scales.steps[lane()] = step_;
  }

  ISOBIT_DEVICE void stage(SharedWeights& weights) const {
    ISOBIT_UNROLL
    for (int k = 0; k < kCount; ++k) weights.limbs[first_run_ + k][lane()] = limbs(k);
    if (first_run_ == 0) stage(weights.scales);
  }

 private:
  [[nodiscard]] ISOBIT_DEVICE const float* own_factors() const {
    return packed_.factors(chunk_) + 4 * lane();
  }
  [[nodiscard]] ISOBIT_DEVICE const float* own_step() const {
    return packed_.steps(chunk_) + std::min(lane(), packed_.rows - 1);
  }
  [[nodiscard]] ISOBIT_DEVICE const int16_t* own_run(int k) const {
    const int run = first_run_ + k;
    const int row = run / kStreams * Unit::kColumns + Unit::column(lane());
    return packed_.weights(chunk_, std::min(row, packed_.rows - 1)) + part() * kRun +
           run % kStreams * kChunkColumns;
  }

  const PackedFn& packed_;
  const int chunk_;
  const int first_run_;
  Vector runs_[kCount];
  Vector factors_;
  float step_ = 0;
};

// For the team that has this chunk of the slice. Calls vacate() once it has read the tile.
template <class Format, class Vacate>
ISOBIT_DEVICE void project_chunk(TokenSlice (&tile)[kTileTokens], int chunk,
                                 const SharedWeights& weights, ChunkSums& sums,
                                 const Vacate& vacate) {
  ChunkTerms<Format> terms;
  ISOBIT_UNROLL
  for (int i = 0; i < kStreams; ++i) {
    terms.level(i, terms.read(ChunkLane::run_in(tile, chunk, i), weights.scales, i));
  }
  terms.measure(sums);
  vacate();
  terms.multiply([&](int run) { return weights.limbs[run][ChunkLane::lane()]; }, weights.scales,
                 sums);
}

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
