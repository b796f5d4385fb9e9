// Draws a row's token, once its slices and its histogram are there. One block owns the row.
#pragma once

#include "ops/sampling/search.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

template <int kVariant>
struct DrawKernel {
  static constexpr int kThreads = kSampleVariants[kVariant].threads;
  static constexpr int kMinBlocks =
      kThreads < 1024 ? 512 / kThreads : 0;  // Or nvcc spills, to fit more.
  using Params = SampleParams;
  struct Shared {
    typename Search<kThreads>::Shared search;
    Summary<kThreads> summary;
    Options options;  // These two wait here, for lack of registers.
    Chance chance;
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

  ISOBIT_DEVICE static void prepare(const Params& params, Shared& shared) {
    const int64_t index = params.rows.index();
    shared.best = 0;
    shared.chance = {params.histograms[blockIdx.y].likely,
                     numerics::philox(device::read_array<uint64_t>(params.args.seeds, index),
                                      device::read_array<uint32_t>(params.args.positions, index))};
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    // All that can be is read first, so that the waits for it overlap.
    const Row row = params.rows.own();
    const auto buckets = Search<kThreads>::load(params.histograms[blockIdx.y]);
    const Options& options = shared.options;
    if (threadIdx.x == kThreads - 1 - kLanes) shared.options = params.options();
    if (threadIdx.x == kThreads - 1) prepare(params, shared);
    shared.summary.join(row);
    const float top = shared.summary.top();

    int32_t token = kNoToken;
    if (has_distribution(top) && options.are_valid()) {
      if (options.keep_best_alone()) {
        token = best_token(row, top, shared);
      } else {
        Search<kThreads> search(row, Queue::of(top, options, row.dtype), buckets, shared.search);
        token = draw(options, search.all(), shared.chance,
                     [&](const Goal& goal) { return search.find(goal); });
      }
    }
    if (threadIdx.x != 0) return;
    const float logit =
        token == kNoToken ? numerics::float_of(numerics::F32::kNaN) : row.logit(token);
    store_unaligned(params.args.tokens, params.rows.index(), token);
    store_unaligned(params.args.logprob, params.rows.index(),
                    shared.summary.normalizer().logprob(logit));
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
