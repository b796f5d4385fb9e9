// What the CPU's vector code for sampling is given, and what it gives.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/sampling/draw.h"

namespace isobit::sampling::cpu {

struct Row {
  const char* logits;
  int vocabulary;
  isobit_dtype dtype;

  [[nodiscard]] int slice_count() const { return ceil_div(vocabulary, kSliceTokens); }
  [[nodiscard]] int tokens_in(int slice) const {
    return std::min(kSliceTokens, vocabulary - slice * kSliceTokens);
  }
  [[nodiscard]] float logit(int64_t token) const {
    return numerics::load_float(logits, dtype, token);
  }
};

struct Histogram {
  std::array<Amount, kBuckets> buckets{};
  uint64_t likely = 0;
};

}  // namespace isobit::sampling::cpu
