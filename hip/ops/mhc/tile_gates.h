// The gates of eight tokens by one team: a lane owns an entry of pre and of post, and a row of
// comb. It takes longer than TokenGates does for one token, but far less than for eight. The
// orders to keep are the same.
#pragma once

#include "ops/mhc/gates.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

ISOBIT_DEVICE float sum_in_order(const Floats<kStreams>& row) {
  return row.at[0] + row.at[1] + row.at[2] + row.at[3];
}

ISOBIT_DEVICE void sinkhorn_by_rows(const PreProblem& problem, Floats<kStreams>& row) {
  float largest = row.at[0];
  ISOBIT_UNROLL
  for (const float logit : row.at) largest = logit > largest ? logit : largest;
  ISOBIT_UNROLL
  for (float& value : row.at) value = numerics::exp(value - largest);
  const float first_sum = sum_in_order(row);
  ISOBIT_UNROLL
  for (float& value : row.at) value = value / first_sum + problem.hc_eps;
  with_sinkhorn_division(problem, [&](const auto& divide) {
    ISOBIT_NO_UNROLL
    for (int iteration = 1;; ++iteration) {
      Floats<kStreams> columns;
      ISOBIT_UNROLL
      for (int j = 0; j < kStreams; ++j) {
        columns.at[j] = device::sum_lanes_in_order<kStreams, kStreams>(row.at[j], 0, 1);
      }
      ISOBIT_UNROLL
      for (int j = 0; j < kStreams; ++j)
        row.at[j] = divide(row.at[j], columns.at[j] + problem.hc_eps);
      if (iteration == problem.sinkhorn_iters) return;
      const float sum = sum_in_order(row) + problem.hc_eps;
      ISOBIT_UNROLL
      for (float& value : row.at) value = divide(value, sum);
    }
  });
}

// Lanes past the last token repeat it, and write nothing.
ISOBIT_DEVICE void write_tile_gates(const PreProblem& problem, int first_token) {
  const auto own = static_cast<int>(threadIdx.x % kStreams);
  const int64_t wanted = first_token + threadIdx.x % kTeam / kStreams;
  const int64_t token = std::min(wanted, problem.tokens - 1);
  const auto write = [&](float* output, int width, int index, float value) {
    if (output == nullptr || wanted != token) return;
    output[token * width + index] = numerics::float_of(device::round_to<numerics::F32>(value));
  };
  // The logits of pre and post pass through `row` before comb's fill it.
  Floats<kStreams> row{};
  ISOBIT_NO_UNROLL
  for (int k = 0; k < 2 + kStreams; ++k) {
    const int index = k < 2 ? k * kStreams + own : (2 + own) * kStreams + k - 2;
    const float mix =
        RowSums<>(TokenSums::in_workspace(problem, static_cast<int>(token)), index).mix(problem);
    write(problem.mixes, problem.rows, index, mix);
    const float logit = __builtin_fmaf(mix, problem.scale[k < 2 ? k : 2], problem.base[index]);
    row = {{row.at[1], row.at[2], row.at[3], logit}};
    if (k != 1) continue;
    write(problem.pre, kStreams, own, pre_of(problem, row.at[2]));
    write(problem.post, kStreams, own, post_of(problem, row.at[3]));
  }
  sinkhorn_by_rows(problem, row);
  ISOBIT_UNROLL
  for (int j = 0; j < kStreams; ++j) {
    write(problem.comb, kStreams * kStreams, own * kStreams + j, row.at[j]);
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
