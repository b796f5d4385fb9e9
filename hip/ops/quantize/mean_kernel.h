// Twelve levels of the sum behind nested_offset.
//
// The order is a tree that adds neighbours: terms 2i and 2i + 1, then those sums likewise, with
// zeros past the end. A thread block owns one subtree. A thread owns kQuads runs of four terms, and
// neighbouring threads own neighbouring runs.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/trees.h"
#include "ops/quantize/workspace.h"
#include "platform/memory.h"

namespace isobit::quantize {
inline namespace ISOBIT_TARGET {

struct MeanKernel {
  static constexpr int kThreads = 256;
  static constexpr bool kWritesWeights = true;
  static constexpr int kQuads = kSummedPerBlock / 4 / kThreads;
  static_assert(kQuads * kThreads == 32 * 32);

  struct Params {
    const float* terms;
    int64_t count;
    bool aligned;
    float* sums;  // One for each thread block, unless there is only one. That writes the mean.
    float* mean;
    int64_t divisor;
  };

  struct Shared {
    float sums[32];
  };

  ISOBIT_DEVICE static float sum_of_four(const Params& params, int64_t first) {
    float terms[4];
    if (params.aligned && first + 4 <= params.count) {
      const auto vector = platform::load_vector<platform::Reuse::kLikely>(params.terms + first);
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) terms[k] = numerics::float_of(vector.word[k]);
    } else {
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) {
        terms[k] = first + k < params.count ? load_unaligned<float>(params.terms, first + k) : 0;
      }
    }
    return device::sum_tree<4>(terms);
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    float sums[kQuads];
    ISOBIT_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      const int64_t quad = q * kThreads + threadIdx.x;
      sums[q] = sum_of_four(params, blockIdx.x * kSummedPerBlock + 4 * quad);
    }
    ISOBIT_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      const float sum = device::sum_lanes<32>(sums[q]);
      if (threadIdx.x % 32 == 0) shared.sums[(q * kThreads + threadIdx.x) / 32] = sum;
    }
    __syncthreads();
    const float total = device::sum_lanes<32>(shared.sums[threadIdx.x % 32]);
    if (threadIdx.x != 0) return;
    if (params.count > kSummedPerBlock) {
      params.sums[blockIdx.x] = total;
    } else {
      const float mean = total / static_cast<float>(params.divisor);
      store_unaligned(params.mean, 0, mean > 0 && mean <= 0x1.fffffep127F ? mean : 0.F);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::quantize
