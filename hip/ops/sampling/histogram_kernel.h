// Counts and weighs a row's tokens by bucket. The blocks in x share its slices: each fills a
// histogram of its own, and then adds that to the row's.
#pragma once

#include "ops/sampling/summary.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

struct SampleParams {
  Rows rows;
  Histogram* histograms;
  isobit_sample_args args;

  [[nodiscard]] ISOBIT_DEVICE Options options() const {
    return Options::of(args, [&](const auto* array, auto otherwise) {
      return array == nullptr ? otherwise
                              : device::read_array<decltype(otherwise)>(array, rows.index());
    });
  }
};

// An Amount in shared memory.
struct Tally {
  SharedMass mass;
  uint32_t count;

  ISOBIT_DEVICE void add(uint64_t token_mass) {
    platform::add_to(count, 1);
    mass.add(token_mass);
  }
  [[nodiscard]] ISOBIT_DEVICE Amount total() const { return {mass.total(), count}; }
};

struct HistogramKernel {
  static constexpr int kThreads = 256;
  static constexpr auto kUsed = static_cast<int>(kFarthest * kBucketsPerUnit);
  using Params = SampleParams;
  struct Shared {
    Tally buckets[kBuckets];
    SharedMass likely;
    Summary<kThreads> summary;
  };

  // Gives the mass within `likely_gap`. The first loop has no branch, so that its additions need
  // not wait for each other: a token that is too far goes to a spare bucket of its lane's.
  ISOBIT_DEVICE static uint64_t add_share(const Share& share, const Queue& queue, float likely_gap,
                                          Shared& shared) {
    static_assert(kUsed + kLanes <= kBuckets);
    uint64_t likely = 0;
    int buckets[kPerLane];
    uint32_t rests[kPerLane];
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      const float gap = queue.gap(share.logits[i]);
      const uint64_t mass = mass_at(gap).whole();
      if (gap <= likely_gap) likely += mass;
      buckets[i] = Queue::bucket(gap < kFarthest ? gap : Queue::first_gap(kUsed + lane()));
      platform::add_to(shared.buckets[buckets[i]].count, 1);
      rests[i] = shared.buckets[buckets[i]].mass.add_low(mass);
    }
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) shared.buckets[buckets[i]].mass.add_high(rests[i]);
    return likely;
  }

  ISOBIT_DEVICE static void flush(const Shared& shared, Histogram& histogram) {
    for (unsigned bucket = threadIdx.x; bucket < kUsed; bucket += kThreads) {
      const Amount own = shared.buckets[bucket].total();
      if (own.count == 0) continue;
      platform::add_to(histogram.counts[bucket], own.count);
      platform::add_to_global(histogram.masses[bucket], own.mass);
    }
    if (threadIdx.x == 0) platform::add_to_global(histogram.likely, shared.likely.total());
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Row row = params.rows.own();
    const Options options = params.options();
    for (unsigned bucket = threadIdx.x; bucket < kBuckets; bucket += kThreads) {
      shared.buckets[bucket] = {};
    }
    if (threadIdx.x == 0) shared.likely = {};
    const float top = shared.summary.find_top(row);
    if (!has_distribution(top) || !options.are_valid() || options.keep_best_alone()) return;

    const Queue queue = Queue::of(top, options, row.dtype);
    const float likely_gap = options.likely_gap();
    uint64_t likely = 0;
    for_own_slices<kThreads>(
        row, [&](int slice) { likely += add_share(row.load(slice), queue, likely_gap, shared); });
    if (likely != 0) shared.likely.add(likely);
    __syncthreads();
    flush(shared, params.histograms[blockIdx.y]);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
