// The projection for four streams, with mhc_post before it and the shifted collapse beside it.
//
// A block owns some rows of one slice, and keeps their weights in shared memory while its teams
// work through tiles of tokens, each at its own pace. slice_sums.h keeps the order. The projection
// is bound by arithmetic and the collapse by memory, so teams may take turns to collapse an earlier
// launch's tokens.
#pragma once

#include <algorithm>

#include "ops/mhc/collapse.h"
#include "ops/mhc/project_inputs.h"
#include "ops/mhc/users.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// A team's turns at collapsing. They go backwards, because the tokens that were projected last are
// still in the cache. Four teams collapse at a time, one for each scheduler, while the others keep
// the arithmetic busy.
template <class Config, class Format>
class CollapseTurns {
 public:
  ISOBIT_DEVICE explicit CollapseTurns(const ProjectShare<Config>& share) : share_(share) {}

  [[nodiscard]] ISOBIT_DEVICE bool are_owed() const {
    return Config::kOverlaps && token_ >= share_.params.first_collapsed;
  }

  ISOBIT_DEVICE void take_if_due(int tile) {
    if (are_owed() && tile >= std::min(next_turn_, share_.tokens)) {
      collapse_in_team<Format>(share_.pre, token_);
      token_ -= blocks_ * Config::kTeams;
      next_turn_ += kTilesPerTurn * share_.tile_stride();
    }
  }

 private:
  const ProjectShare<Config>& share_;
  const int blocks_ = static_cast<int>(gridDim.x * gridDim.y);
  int token_ = share_.params.first_projected - 1 - share_.team * blocks_ -
               static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x);
  int next_turn_ = share_.first_tile() + share_.team / 4 * share_.tile_stride();
};

template <class Config, class Format>
class ProjectKernel {
  using Weights = SliceWeights<Config::kRows>;
  using Sums = SliceSums<Config::kRows, Config::kTokens>;
  using Inputs = StepInputs<Config, Format>;
  using Coefficients = TileCoefficients<Config>;
  static_assert(Config::kTeams >= Weights::kStagingTeams);

 public:
  static constexpr int kThreads = Config::kTeams * kTeam;
  static constexpr int kMinBlocks = Config::kStaging.blocks;
  using Users = ProjectUsers<Config>;
  using Params = ProjectParams;

  struct Shared {
    Weights weights;
    typename Coefficients::Stage coefficients[Config::kTeams][kCoefficientStages];
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const ProjectShare<Config> share(params);
    ProjectKernel thread(share, shared);
    if constexpr (Config::kStaging.loads == Loads::kWholeSlice) {
      thread.project_one_tile();
    } else {
      thread.project_tiles();
    }
  }

 private:
  ISOBIT_DEVICE ProjectKernel(const ProjectShare<Config>& share, Shared& shared)
      : share_(share),
        weights_(shared.weights),
        coefficients_(share, shared.coefficients[share.team]) {}

  ISOBIT_DEVICE void project_tiles() {
    Inputs inputs{};
    inputs.load(share_, share_.first_tile(), 0);
    stage_weights();
    CollapseTurns<Config, Format> turns(share_);
    for (int tile = share_.first_tile(); tile < share_.tokens || turns.are_owed();
         tile += share_.tile_stride()) {
      if constexpr (Config::kOverlaps) {
        turns.take_if_due(tile);
        if (tile >= share_.tokens) continue;
      }
      project_by_steps(tile, inputs);
    }
  }

  // A step's loads are in flight during the arithmetic of the step before.
  ISOBIT_DEVICE void project_by_steps(int tile, Inputs& inputs) {
    const auto& coefficients = coefficients_.take(tile);
    Sums sums;
    int step = 0;
    ISOBIT_NO_UNROLL
    do {
      typename Sums::Values values;
      inputs.prepare(share_, coefficients, tile, step, values);
      const bool is_last = step + 1 == share_.steps;
      inputs.load(share_, is_last ? tile + share_.tile_stride() : tile, is_last ? 0 : step + 1);
      platform::issue_loads();
      sums.extend_chains(weights_, step, values);
    } while (++step < share_.steps);
    write_sums(sums, tile);
  }

  // A team has one tile, and all its loads in flight at once: it waits for memory only once.
  ISOBIT_DEVICE void project_one_tile() {
    const int tile = share_.first_tile();
    Inputs inputs[kSteps];
    ISOBIT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      if (tile < share_.tokens && step < share_.steps) inputs[step].load(share_, tile, step);
    }
    stage_weights();
    if (tile >= share_.tokens) return;
    Sums sums;
    ISOBIT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      if (step >= share_.steps) break;
      typename Sums::Values values;
      inputs[step].prepare(share_, coefficients_.first(), tile, step, values);
      sums.extend_chains(weights_, step, values);
    }
    write_sums(sums, tile);
  }

  // By the whole block. The first tile's coefficients come meanwhile.
  ISOBIT_DEVICE void stage_weights() {
    coefficients_.start();
    weights_.stage(share_.first_weight(), share_.pre.hidden, share_.steps, share_.team);
    coefficients_.await_first();
    __syncthreads();
  }

  ISOBIT_DEVICE void write_sums(Sums& sums, int tile) const {
    sums.sum_chains();
    sums.write(share_.pre, tile + share_.own_token, share_.slice, share_.first_row);
  }

  const ProjectShare<Config>& share_;
  Weights& weights_;
  Coefficients coefficients_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
