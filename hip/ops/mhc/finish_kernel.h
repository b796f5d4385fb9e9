// What follows the projection, for four streams. Blocks have one of two jobs, so that the collapse
// never waits for the Sinkhorn iterations:
//   gates     a team owns a token, and a lane one row of its projection
//   collapse  the block owns a token, and a team the slices of some of its bins
// The orders to keep are those of the bins, and of the sum of a row or a column of comb.
#pragma once

#include "device/convert.h"
#include "ops/mhc/collapse.h"
#include "ops/mhc/users.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

struct FinishParams {
  PreProblem problem;
  int unfinished;  // The last tokens, whose layer_input the projection kernel has left to this one.
  // Blocks come in groups, which spreads the two jobs over the launch. Those for gates go first.
  unsigned gate_blocks;
  unsigned group_blocks;
};

ISOBIT_DEVICE float sum_line(float value, unsigned first, unsigned stride) {
  return device::sum_lanes_in_order<kTeam, kStreams>(value, first, stride);
}

// Lanes `corner` to corner + 15 hold a matrix.
ISOBIT_DEVICE float sinkhorn(const PreProblem& problem, float logit, unsigned corner,
                             unsigned entry) {
  const unsigned row = corner + entry / kStreams * kStreams;
  const unsigned column = corner + entry % kStreams;
  const float own = platform::shuffle<kTeam>(logit, corner + entry);
  float largest = platform::shuffle<kTeam>(logit, row);
  ISOBIT_UNROLL
  for (int k = 1; k < kStreams; ++k) {
    const float other = platform::shuffle<kTeam>(logit, row + k);
    largest = other > largest ? other : largest;
  }
  float value = numerics::exp(own - largest);
  value = value / sum_line(value, row, 1) + problem.hc_eps;
  value /= sum_line(value, column, kStreams) + problem.hc_eps;
  ISOBIT_NO_UNROLL
  for (int iteration = 1; iteration < problem.sinkhorn_iters; ++iteration) {
    value /= sum_line(value, row, 1) + problem.hc_eps;
    value /= sum_line(value, column, kStreams) + problem.hc_eps;
  }
  return value;
}

ISOBIT_DEVICE void write_gates(const PreProblem& problem, int64_t token) {
  constexpr int kRows = projection_rows(kStreams);
  constexpr int kCorner = 2 * kStreams;
  const auto write = [&](float* output, int width, int index, float value) {
    if (output == nullptr || index < 0 || index >= width) return;
    output[token * width + index] = numerics::float_of(device::round_to<numerics::F32>(value));
  };
  const int row = static_cast<int>(threadIdx.x % kTeam);
  const float scale = problem.scale[part_of(row, kStreams)];
  const float base = problem.base[row < kRows ? row : 0];
  const float sum = sum_slices(problem, token, row);
  const float mix = mix_of(problem, sum, platform::shuffle<kTeam>(sum, kRows));
  const float logit = __builtin_fmaf(mix, scale, base);
  write(problem.mixes, kRows, row, mix);
  write(problem.pre, kStreams, row, pre_of(problem, logit));
  write(problem.post, kStreams, row - kStreams, post_of(problem, logit));
  // The other lanes repeat entries, which keeps their divisions off the slow path.
  const unsigned entry = static_cast<unsigned>(row - kCorner) % (kStreams * kStreams);
  write(problem.comb, kStreams * kStreams, row - kCorner, sinkhorn(problem, logit, kCorner, entry));
}

template <class Format, int kTeams>
struct FinishKernel {
  static constexpr int kThreads = kTeams * kTeam;
  static constexpr int kMinBlocks = 24 / kTeams;
  static constexpr int kOwnBins = kBins / kTeams;
  using Users = FinishUsers<kTeams>;
  using Params = FinishParams;

  struct Shared {
    float bins[kBins];
  };

  // A round is one slice for each bin. With a norm, the last round stays in registers and a thread
  // reads its earlier ones back. The shifted form arrives collapsed, and needs only the norm.
  ISOBIT_DEVICE static void write_layer_input(const PreProblem& problem, int64_t token,
                                              Shared& shared) {
    const bool has_norm = problem.norm_weight != nullptr;
    const auto team = static_cast<int>(threadIdx.x / kTeam);
    const int last_round = (problem.slices() - 1) / kBins;
    LayerRuns<Format, kOwnBins, kTeams> runs(problem, token);
    Floats<4> gates{};
    float bins[kOwnBins] = {};
    ISOBIT_NO_UNROLL
    for (int round = 0; round <= last_round; ++round) {
      runs.move_to(round * kBins + team);
      if (problem.pre_in != nullptr) {
        runs.read_back();
      } else {
        runs.collapse(gates, round == 0);
        if (!has_norm || round != last_round) runs.store();
      }
      if (!has_norm) continue;
      ISOBIT_UNROLL
      for (int b = 0; b < kOwnBins; ++b) bins[b] += runs.sum_of_squares(b);
    }
    if (!has_norm) return;

    ISOBIT_UNROLL
    for (int b = 0; b < kOwnBins; ++b) {
      if (threadIdx.x % kTeam == 0) shared.bins[b * kTeams + team] = bins[b];
    }
    __syncthreads();
    const float rstd = norm_factor(problem, device::sum_tree<kBins>(shared.bins));
    ISOBIT_NO_UNROLL
    for (int round = last_round; round >= 0; --round) {
      runs.move_to(round * kBins + team);
      if (round != last_round) runs.read_back();
      runs.normalise(rstd);
      runs.store();
    }
  }

  // Backwards, because the tokens that were projected last are still in the cache.
  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const PreProblem& problem = params.problem;
    const int64_t group = blockIdx.x / params.group_blocks;
    const unsigned job = blockIdx.x % params.group_blocks;
    if (job < params.gate_blocks) {
      const int64_t back = (group * params.gate_blocks + job) * kTeams + own_team();
      if (back < problem.tokens) write_gates(problem, problem.tokens - 1 - back);
    } else {
      const int64_t back = group * kTeams + job - params.gate_blocks;
      if (back < params.unfinished) write_layer_input(problem, problem.tokens - 1 - back, shared);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
