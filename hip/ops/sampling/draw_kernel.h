// Draws a row's token, once its slices and its histogram are there. One block owns the row.
#pragma once

#include "ops/sampling/search.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

template <int kVariant>
struct DrawKernel {
  static constexpr int kThreads = kSampleVariants[kVariant].threads;
  using Params = SampleParams;
  struct Shared {
    typename Search<kThreads>::Shared search;
    Summary<kThreads> summary;
    uint32_t best;  // The complement of the first token that has the top logit.
  };

  ISOBIT_DEVICE static int32_t best_token(const Row& row, float top, Shared& shared) {
    const uint32_t first = ~shared.summary.top_slice * kSliceTokens;
    for (uint32_t token = first + threadIdx.x; token < first + kSliceTokens; token += kThreads) {
      if (static_cast<int>(token) < row.vocabulary && row.logit(static_cast<int>(token)) == top) {
        platform::raise_to(shared.best, ~token);
      }
    }
    __syncthreads();
    return static_cast<int32_t>(~shared.best);
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    // All that can be is read first, so that the waits for it overlap.
    const isobit_sample_args& args = params.args;
    const int64_t index = params.rows.index();
    const Row row = params.rows.own();
    const auto buckets = Search<kThreads>::load(params.histograms[blockIdx.y]);
    const uint64_t likely = params.histograms[blockIdx.y].likely;
    const auto seed = device::read_array<uint64_t>(args.seeds, index);
    const auto position = device::read_array<uint32_t>(args.positions, index);
    const Options options = params.options();
    if (threadIdx.x == 0) shared.best = 0;
    const float top = shared.summary.top(row);
    const Normalizer normalizer = shared.summary.normalizer(row, top);

    int32_t token = kNoToken;
    if (has_distribution(top) && options.are_valid()) {
      if (options.keep_best_alone()) {
        token = best_token(row, top, shared);
      } else {
        Search<kThreads> search(row, Queue::of(top, options, row.dtype), buckets, shared.search);
        token = draw(options, numerics::philox(seed, position), search.all(), likely,
                     [&](const Goal& goal) { return search.find(goal); });
      }
    }
    if (threadIdx.x != 0) return;
    store_unaligned(args.tokens, index, token);
    store_unaligned(args.logprob, index,
                    token == kNoToken ? numerics::F32::kNaN : normalizer.logprob(row.logit(token)));
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
