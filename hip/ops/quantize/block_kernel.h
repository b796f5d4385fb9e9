// Quantizes whole blocks of the tensor, in one pass over them.
//
// A thread owns kRuns runs of eight elements, and neighbouring threads own neighbouring runs. A
// block's largest magnitude is an integer maximum, so its order does not matter. No branch depends
// on the data.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "ops/quantize/runs.h"
#include "ops/quantize/variants.h"
#include "platform/lanes.h"

namespace isobit::quantize {
inline namespace ISOBIT_TARGET {

template <class Access, class Search, int kVariant>
struct BlockKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kRuns = kVariants[kVariant].runs;
  static constexpr int kElements = kThreads * kRuns * kRun;
  static_assert(kElements % 4096 == 0, "the largest block must not span two thread blocks");
  using Elements = Run<typename Access::Format>;
  static constexpr bool kWritesWeights = true;
  using Params = Range;

  struct Shared {
    typename Search::Shared search;
    uint32_t peaks[kRuns * kThreads / 32];  // One for each 32 runs.
  };

  // Replaces each run's peak with that of its block, which has `lanes` runs.
  ISOBIT_DEVICE static void share_peaks(uint32_t (&peaks)[kRuns], unsigned lanes, Shared& shared) {
    ISOBIT_UNROLL
    for (unsigned distance = 1; distance < 32; distance *= 2) {
      if (distance >= 4 && distance >= lanes) return;
      ISOBIT_UNROLL
      for (uint32_t& peak : peaks) peak = larger(peak, platform::shuffle_xor<32>(peak, distance));
    }
    if (lanes == 32) return;
    ISOBIT_UNROLL
    for (int r = 0; r < kRuns; ++r) {
      if (threadIdx.x % 32 == 0) shared.peaks[(r * kThreads + threadIdx.x) / 32] = peaks[r];
    }
    __syncthreads();
    ISOBIT_NO_UNROLL
    for (unsigned other = 1; other < lanes / 32; ++other) {
      ISOBIT_UNROLL
      for (int r = 0; r < kRuns; ++r) {
        peaks[r] = larger(peaks[r], shared.peaks[((r * kThreads + threadIdx.x) / 32) ^ other]);
      }
    }
  }

  ISOBIT_DEVICE static uint64_t encode(Elements elements, float absmax, const Search& search) {
    // The reciprocal of 2^-128 overflows.
    const bool invertible = absmax > 0x1p-128F && absmax <= 0x1.fffffep127F;
    const float reciprocal = 1.F / (invertible ? absmax : 1.F);
    elements.clear_unless(invertible);
    float values[kRun];
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) values[k] = elements.value(k) * reciprocal;
    uint32_t codes[kRun];
    search.find(values, codes);
    return pack(codes, search.code_bits());
  }

  ISOBIT_DEVICE static void run(const Params& range, Shared& shared) {
    const auto first_of = [](int r) {
      return blockIdx.x * kElements + (r * kThreads + threadIdx.x) * kRun;
    };
    // All loads are in flight before the table is staged.
    Elements elements[kRuns];
    ISOBIT_UNROLL
    for (int r = 0; r < kRuns; ++r) elements[r] = Access::load(range, first_of(r));
    const Search search(range.table, shared.search);

    uint32_t peaks[kRuns];
    ISOBIT_UNROLL
    for (int r = 0; r < kRuns; ++r) peaks[r] = elements[r].peak();
    const uint32_t block_size = 1U << range.block_shift;
    share_peaks(peaks, block_size / kRun, shared);

    ISOBIT_UNROLL
    for (int r = 0; r < kRuns; ++r) {
      const float absmax = Elements::magnitude_of(peaks[r]);
      const uint64_t codes = encode(elements[r], absmax, search);
      const uint32_t first = first_of(r);
      if (first < range.count) Access::store(range, first, codes, search.code_bits());
      if (first < range.count && (first & (block_size - 1)) == 0) {
        device::write_array<uint32_t, Access::kAligned>(range.absmax, first >> range.block_shift,
                                                        device::round_to<numerics::F32>(absmax));
      }
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::quantize
