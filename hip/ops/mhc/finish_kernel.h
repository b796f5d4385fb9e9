// What follows the projection, for four streams. Blocks have one of two jobs, so that the collapse
// never waits for the Sinkhorn iterations:
//   gates     a team owns a token
//   collapse  the block owns a token, and a team the slices of some of its bins. One more team
//             finds `pre` while their loads are in flight
// The order to keep is that of the bins.
#pragma once

#include "ops/mhc/collapse.h"
#include "ops/mhc/gates.h"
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
  bool is_small;      // A block for gates then has kFewTokens.
  bool is_collapsed;  // layer_input then needs only the norm.
};

// With kCrowded, one more block fits on a multiprocessor, which pays only if it saves a second
// wave.
template <class Format, int kTeams, bool kCrowded = false>
struct FinishKernel {
  static constexpr int kThreads = (kTeams + 1) * kTeam;
  static constexpr int kMinBlocks = 24 / kTeams + (kCrowded ? 1 : 0);
  static constexpr int kOwnBins = kBins / kTeams;
  static constexpr bool kTakesOwnTurn = true;
  using Users =
      std::conditional_t<kCrowded, PlanUsers<GridPlan::kTwoLaunches>, FinishUsers<kTeams>>;
  using Params = FinishParams;

  struct Shared {
    Vector pre;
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

  ISOBIT_DEVICE static void share_pre(const PreProblem& problem, int64_t token, Shared& shared) {
    const unsigned lane = threadIdx.x % kTeam;
    const auto sums = TokenSums::in_workspace(problem, static_cast<int>(token));
    platform::take_turn();
    const float pre = problem.pre_in != nullptr ? problem.pre_in[token * kStreams + lane % kStreams]
                      : problem.is_head()       ? pre_of_stream<kStreams>(problem, sums)
                                                : pre_of_stream<kGateRows>(problem, sums);
    if (lane < kStreams) shared.pre.word[lane] = numerics::bits_of(pre);
    if (lane < kBins) shared.bins[lane] = 0;
    __syncthreads();
    if (problem.norm_weight != nullptr) __syncthreads();  // The other teams' second barrier.
  }

  // A round is one slice for each bin. With a norm, the last round stays in registers and a thread
  // reads its earlier ones back.
  ISOBIT_DEVICE static void write_layer_input(const Params& params, int64_t token, int team,
                                              Shared& shared) {
    const PreProblem& problem = params.problem;
    const bool has_norm = problem.norm_weight != nullptr;
    const int last = (problem.slices() - 1) / kBins * kBins + team;
    LayerRuns<Format, kOwnBins, kTeams> runs(problem, token);
    platform::take_turn();
    // Or the few loads that the gates wait for would queue behind all of these.
    if (params.is_small) platform::hold_back(200);
    ISOBIT_NO_UNROLL
    for (int slice = team; slice <= last; slice += kBins) {
      const auto await_pre = [&] {
        if (slice == team) __syncthreads();
        return floats_of(shared.pre);
      };
      runs.move_to(slice);
      if (params.is_collapsed) {
        runs.read_back();
        await_pre();
      } else {
        runs.collapse(await_pre);
        if (!has_norm || slice != last) runs.store();
      }
      if (!has_norm) continue;
      ISOBIT_UNROLL
      for (int s = 0; s < kOwnBins; ++s) {
        const float squares = runs.sum_of_squares(s);
        if (threadIdx.x % kTeam == 0) shared.bins[team + s * kTeams] += squares;
      }
    }
    if (!has_norm) return;

    float rstd = 0;
    ISOBIT_NO_UNROLL
    for (int slice = last; slice >= 0; slice -= kBins) {
      runs.move_to(slice);
      if (slice != last) runs.read_back();
      device::RunBits weights[kOwnBins];
      ISOBIT_UNROLL
      for (int s = 0; s < kOwnBins; ++s) weights[s] = runs.norm_weights(s);
      if (slice == last) {
        __syncthreads();
        rstd = norm_factor(problem, device::sum_tree<kBins>(shared.bins));
      }
      ISOBIT_UNROLL
      for (int s = 0; s < kOwnBins; ++s) runs.normalise(s, rstd, weights[s]);
      runs.store();
    }
  }

  // Backwards, because the tokens that were projected last are still in the cache.
  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const PreProblem& problem = params.problem;
    const int64_t group = blockIdx.x / params.group_blocks;
    const unsigned job = blockIdx.x % params.group_blocks;
    const int team = own_team();
    if (job < params.gate_blocks) {
      const int count = params.is_small ? kFewTokens : kTeams;
      const int64_t back = (group * params.gate_blocks + job) * count + team;
      // Calls are quicker if idle teams wait too.
      if (team >= count || back >= problem.tokens) return platform::take_turn();
      const auto token = static_cast<int>(problem.tokens - 1 - back);
      const TokenGates gates(problem, token, TokenSums::in_workspace(problem, token));
      platform::take_turn();
      return gates.write();
    }
    const int64_t back = group * kTeams + job - params.gate_blocks;
    if (back >= params.unfinished) return;
    if (team == kTeams) {
      share_pre(problem, problem.tokens - 1 - back, shared);
    } else {
      write_layer_input(params, problem.tokens - 1 - back, team, shared);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
