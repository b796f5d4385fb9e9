// What the kernels leave in the workspace for later launches.
#pragma once

#include <algorithm>
#include <cstdint>

#include "numerics/indexing.h"
#include "ops/sampling/draw.h"

namespace isobit::sampling {

// More rows than this take several rounds of launches, which bounds the workspace.
inline constexpr int64_t kRowsAtOnce = 1024;

// Of one row's tokens, by bucket.
struct alignas(16) Histogram {
  uint64_t masses[kBuckets];
  uint32_t counts[kBuckets];
  uint64_t likely;  // The mass of those that min_p keeps.
};

struct Workspace {
  static constexpr int64_t kAlignment = 16;

  Workspace(void* memory, int64_t rows, int64_t vocabulary)
      : slices(reinterpret_cast<Slice*>(static_cast<char*>(memory) +
                                        -reinterpret_cast<uintptr_t>(memory) % kAlignment)),
        histograms(reinterpret_cast<Histogram*>(slices + std::min(rows, kRowsAtOnce) *
                                                             ceil_div(vocabulary, kSliceTokens))) {}

  static constexpr int64_t bytes(int64_t rows, int64_t vocabulary, bool with_histograms) {
    const int64_t per_row = ceil_div(vocabulary, kSliceTokens) * int64_t{sizeof(Slice)} +
                            (with_histograms ? int64_t{sizeof(Histogram)} : 0);
    return rows == 0 ? 0 : kAlignment + std::min(rows, kRowsAtOnce) * per_row;
  }

  Slice* slices;
  Histogram* histograms;  // For sample alone.
};

}  // namespace isobit::sampling
