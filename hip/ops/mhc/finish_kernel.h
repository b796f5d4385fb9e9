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

// As many as a multiprocessor iterates on without slowing any.
inline constexpr int kFewTokens = 4;

struct FinishParams {
  PreProblem problem;
  int unfinished;  // The last tokens, whose layer_input the projection kernel has left to this one.
  // Blocks come in groups, which spreads the two jobs over the launch. Those for gates go first.
  unsigned gate_blocks;
  unsigned group_blocks;
  bool is_small;  // A block for gates then has kFewTokens, with two teams for each.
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

// sum_slices for a row of 24, and for the squares, which four neighbouring lanes share. With a
// constant stride the loads need no arithmetic, and all go out at once.
struct RowTotals {
  float row;
  float squares;
};

ISOBIT_DEVICE RowTotals sum_row(const PreProblem& problem, int64_t token, int row) {
  constexpr int kRows = projection_rows(kStreams);
  constexpr int kLanes = 4;
  constexpr int kOwn = kBins / kLanes;
  const int slices = problem.slices();
  const auto own = static_cast<int>(threadIdx.x % kLanes) * kOwn;
  const float* all_rows = problem.slice_sums + (static_cast<int>(token) * slices * kRows + row);
  const float* all_squares = problem.slice_squares + (static_cast<int>(token) * slices + own);
  float bins[kBins];
  float square_bins[kOwn];
  ISOBIT_UNROLL
  for (int b = 0; b < kOwn; ++b) square_bins[b] = own + b < slices ? all_squares[b] : 0;
  ISOBIT_UNROLL
  for (int b = 0; b < kBins; ++b) bins[b] = b < slices ? all_rows[b * kRows] : 0;
  ISOBIT_NO_UNROLL
  for (int first = kBins; first < slices; first += kBins) {
    const int left = slices - first;
    const float* squares = all_squares + first;
    const float* rows = all_rows + first * kRows;
    ISOBIT_UNROLL
    for (int b = 0; b < kOwn; ++b) square_bins[b] += own + b < left ? squares[b] : 0;
    ISOBIT_UNROLL
    for (int b = 0; b < kBins; ++b) bins[b] += b < left ? rows[b * kRows] : 0;
  }
  // Bins that start at +0 differ from these only in never making -0.
  return {0.F + device::sum_tree<kBins>(bins),
          sum_lanes<kLanes>(device::sum_tree<kOwn>(square_bins))};
}

// Where there are teams to spare, the Sinkhorn iterations need not wait for the other gates.
enum class Gates { kAll, kComb, kOthers };

ISOBIT_DEVICE void write_gates(const PreProblem& problem, int64_t token, Gates which) {
  constexpr int kRows = projection_rows(kStreams);
  constexpr int kCorner = 2 * kStreams;
  const auto write = [&](float* output, int width, int index, float value) {
    if (output == nullptr || index < 0 || index >= width) return;
    output[token * width + index] = numerics::float_of(device::round_to<numerics::F32>(value));
  };
  const int row = static_cast<int>(threadIdx.x % kTeam);
  // The lanes past the rows fetch the scales.
  const float constant = *(row < kRows ? problem.base + row : problem.scale + (row - kRows) % 3);
  const RowTotals totals = sum_row(problem, token, row < kRows ? row : 0);
  const float mix = mix_of(problem, totals.row, totals.squares);
  const float scale = platform::shuffle<kTeam>(constant, kRows + part_of(row, kStreams));
  const float logit = __builtin_fmaf(mix, scale, constant);
  if (which != Gates::kComb) {
    write(problem.mixes, kRows, row, mix);
    write(problem.pre, kStreams, row, pre_of(problem, logit));
    write(problem.post, kStreams, row - kStreams, post_of(problem, logit));
  }
  if (which == Gates::kOthers) return;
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

  // A small batch would wait for these parameters, which nothing else has read.
  ISOBIT_DEVICE static void warm_up(const Params& params) {
    const PreProblem& problem = params.problem;
    if (!params.is_small) return;
    if (threadIdx.x == 0) platform::prefetch(problem.scale);
    if (threadIdx.x < static_cast<unsigned>(problem.rows))
      platform::prefetch(problem.base + threadIdx.x);
    const unsigned column = (threadIdx.x * gridDim.x + blockIdx.x) * 32;
    if (problem.norm_weight != nullptr && column < static_cast<unsigned>(problem.hidden)) {
      platform::prefetch(static_cast<const char*>(problem.norm_weight) +
                         column * numerics::float_bytes(problem.norm_dtype));
    }
  }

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
      const int team = own_team();
      const int count = params.is_small ? kFewTokens : kTeams;
      const int64_t back = (group * params.gate_blocks + job) * count + (team & (count - 1));
      const Gates which = !params.is_small ? Gates::kAll
                          : team < count   ? Gates::kComb
                                           : Gates::kOthers;
      if (team < 2 * count && back < problem.tokens) {
        write_gates(problem, problem.tokens - 1 - back, which);
      }
    } else {
      const int64_t back = group * kTeams + job - params.gate_blocks;
      if (back < params.unfinished) write_layer_input(problem, problem.tokens - 1 - back, shared);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
