// The launches of log_softmax, token_logprobs and sample. Each starts by summing up the slices.
#include <algorithm>

#include "ops/sampling/draw_kernel.h"
#include "ops/sampling/logprob_kernels.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using namespace sampling;

// Enough for each lane group to have one slice.
int64_t most_blocks(const Rows& rows, int threads) {
  return ceil_div(rows.start.slice_count(), threads / kLanes);
}

// Splits the rows until each multiprocessor has about `spread` blocks.
platform::Grid spread_grid(const Call& call, const Rows& rows, int64_t count, int threads,
                           int spread) {
  const int64_t most = most_blocks(rows, threads);
  const int64_t turns = ceil_div(most * count, int64_t{spread} * call.device.multiprocessors);
  return {ceil_div(most, turns), count};
}

// Calls finish(rows, count, histograms) after the slices of each round.
template <class Op, class Finish>
void for_each_round(const Call& call, const typename Op::Problem& args, const Finish& finish) {
  const Workspace workspace(args.workspace, args.rows, args.vocabulary);
  Histogram* histograms = std::is_same_v<Op, op::sample> ? workspace.histograms : nullptr;
  const int64_t row_bytes = args.logits_stride * numerics::float_bytes(args.dtype);
  for (int64_t first = 0; first < args.rows; first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, args.rows - first);
    const Rows rows{{static_cast<const char*>(args.logits) + first * row_bytes, workspace.slices,
                     static_cast<int>(args.vocabulary), args.dtype},
                    args.logits_stride,
                    first};
    platform::launch<Op, kGeneric, SliceKernel>(
        call, {most_blocks(rows, SliceKernel::kThreads), count}, {rows, histograms});
    finish(rows, count, histograms);
  }
}

void launch_log_softmax(const Call& call, const isobit_log_softmax_args& args) {
  using Op = op::log_softmax;
  for_each_round<Op>(call, args, [&](const Rows& rows, int64_t count, Histogram* /*none*/) {
    platform::launch<Op, kGeneric, LogSoftmaxKernel>(
        call, spread_grid(call, rows, count, LogSoftmaxKernel::kThreads, 8), {rows, args});
  });
}

void launch_token_logprobs(const Call& call, const isobit_token_logprobs_args& args) {
  using Op = op::token_logprobs;
  for_each_round<Op>(call, args, [&](const Rows& rows, int64_t count, Histogram* /*none*/) {
    platform::launch<Op, kGeneric, TokenKernel>(call, {1, count}, {rows, args});
  });
}

void launch_sample(const Call& call, const isobit_sample_args& args) {
  using Op = op::sample;
  for_each_round<Op>(call, args, [&](const Rows& rows, int64_t count, Histogram* histograms) {
    const SampleParams params{rows, histograms, args};
    platform::launch<Op, kGeneric, HistogramKernel>(
        call, spread_grid(call, rows, count, HistogramKernel::kThreads, 4), params);
    platform::with_variant<Op>(call.variant, [&](auto variant) {
      constexpr int kVariant = decltype(variant)::value;
      platform::launch<Op, kVariant, DrawKernel<kVariant>>(call, {1, count}, params);
    });
  });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(log_softmax, launch_log_softmax);
ISOBIT_DEFINE_LAUNCHER(token_logprobs, launch_token_logprobs);
ISOBIT_DEFINE_LAUNCHER(sample, launch_sample);

}  // namespace isobit
