// The kernels that write log-probabilities, once SliceKernel has run. Each token is on its own.
#pragma once

#include "ops/sampling/summary.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

// The blocks in x share a row's slices.
struct LogSoftmaxKernel {
  static constexpr int kThreads = 256;
  using Shared = Summary<kThreads>;
  struct Params {
    Rows rows;
    isobit_log_softmax_args args;
  };

  ISOBIT_DEVICE static void store_runs(const Share& share, const Normalizer& normalizer,
                                       char* out) {
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; i += kRun) {
      platform::Vector run;
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) run.word[k] = normalizer.logprob(share.logits[i + k]);
      platform::store_vector(out + share.token(i) * sizeof(float), run);
    }
  }

  template <bool kAligned>
  ISOBIT_DEVICE static void store_each(const Share& share, const Normalizer& normalizer,
                                       int vocabulary, char* out) {
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      if (share.token(i) >= vocabulary) continue;
      device::write_array<uint32_t, kAligned>(out, share.token(i),
                                              normalizer.logprob(share.logits[i]));
    }
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& summary) {
    const Row row = params.rows.own();
    summary.join(row);
    const Normalizer normalizer = summary.normalizer();
    char* out = reinterpret_cast<char*>(params.args.logprobs) +
                params.rows.index() * params.args.logprobs_stride * int64_t{sizeof(float)};
    for_own_slices<kThreads>(row, [&](int slice) {
      const Share share = row.load(slice);
      if (share.in_runs && device::is_aligned_for<platform::Vector>(out)) {
        store_runs(share, normalizer, out);
      } else if (device::is_aligned_for<float>(out)) {
        store_each<true>(share, normalizer, row.vocabulary, out);
      } else {
        store_each<false>(share, normalizer, row.vocabulary, out);
      }
    });
  }
};

// One block for each row.
struct TokenKernel {
  static constexpr int kThreads = 128;
  using Shared = Summary<kThreads>;
  struct Params {
    Rows rows;
    isobit_token_logprobs_args args;
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& summary) {
    const isobit_token_logprobs_args& args = params.args;
    const Row row = params.rows.own();
    summary.join(row);
    const Normalizer normalizer = summary.normalizer();
    for (int64_t i = threadIdx.x; i < args.chosen; i += kThreads) {
      const int64_t at = params.rows.index() * args.chosen + i;
      const int64_t token = args.token_dtype == ISOBIT_I32
                                ? device::read_array<int32_t>(args.tokens, at)
                                : device::read_array<int64_t>(args.tokens, at);
      store_unaligned(args.logprobs, at,
                      token >= 0 && token < row.vocabulary
                          ? normalizer.logprob(row.logit(static_cast<int>(token)))
                          : numerics::F32::kNaN);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
