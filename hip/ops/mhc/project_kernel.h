// The projection for four streams, with mhc_post before it and the shifted collapse beside it.
//
// A block owns some rows of one slice, and keeps their weights in shared memory while its teams
// work through tiles of tokens, each at its own pace. A thread takes its runs of the residual
// straight from memory, and slice_sums.h keeps the order. The projection is bound by arithmetic and
// the collapse by memory, so teams may take turns to collapse an earlier launch's tokens.
#pragma once

#include <algorithm>

#include "ops/mhc/collapse.h"
#include "ops/mhc/slice_sums.h"
#include "ops/mhc/variants.h"
#include "platform/staging.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

struct ProjectParams {
  PostProblem post;  // Read only by a fused kernel.
  PreProblem pre;
  // Tokens are collapsed from the first of these to the second, and projected from there on.
  int first_collapsed;
  int first_projected;
};

// A launch that overlaps has no pre_in. Registers cannot hold the state of both kinds of collapse.
template <class Op, int kVariant, class Format, bool kFused, bool kOverlaps>
class ProjectKernel {
  static constexpr Staging kStaging = Op::kVariants[kVariant].staging;
  static constexpr int kRows = kStaging.rows;
  static constexpr int kTokens = kStaging.tokens;
  static constexpr int kTeams = kStaging.teams;
  static constexpr int kTileTokens = kStaging.tile_tokens();
  static_assert(kTeams >= SliceWeights<kRows>::kStagingTeams);

  using Run = platform::HalfVector;
  using Sums = SliceSums<kRows, kTokens>;

  // A token's coefficients, as vectors.
  enum { kPreIn, kPost, kComb };
  static constexpr int kCoefficients = coefficient_vectors(kFused);
  using Coefficients = platform::Vector[kTileTokens][kCoefficients];

 public:
  static constexpr int kThreads = kTeams * kTeam;
  static constexpr int kMinBlocks = kStaging.blocks;
  using Params = ProjectParams;

  struct Shared {
    SliceWeights<kRows> weights;
    Coefficients coefficients[kTeams][2];
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    ProjectKernel thread(params, shared);
    if constexpr (kStaging.loads == Loads::kWholeSlice) {
      thread.run_one_tile();
    } else {
      thread.run_by_steps();
    }
  }

 private:
  // What a thread reads in one step.
  struct Inputs {
    Run streams[kTokens][kStreams];
    Run x[kTokens];
  };

  ISOBIT_DEVICE ProjectKernel(const Params& params, Shared& shared)
      : params_(params), shared_(shared) {}

  // A step's loads are in flight during the arithmetic of the step before.
  ISOBIT_DEVICE void run_by_steps() {
    Inputs inputs{};
    load_step(inputs, first_tile(), 0);
    stage();
    __syncthreads();
    // Backwards, because the tokens that were projected last are still in the cache. Four teams
    // collapse at a time, one for each scheduler, while the others keep the arithmetic busy.
    const auto blocks = static_cast<int>(gridDim.x * gridDim.y);
    int earlier = params_.first_projected - 1 - team_ * blocks -
                  static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x);
    const auto owes = [&] { return kOverlaps && earlier >= params_.first_collapsed; };
    int next_turn = first_tile() + team_ / 4 * tile_stride();
    for (int tile = first_tile(); tile < tokens_ || owes(); tile += tile_stride()) {
      if constexpr (kOverlaps) {
        if (owes() && tile >= std::min(next_turn, tokens_)) {
          collapse_in_team<Format>(pre_, earlier);
          earlier -= blocks * kTeams;
          next_turn += kTilesPerTurn * tile_stride();
        }
        if (tile >= tokens_) continue;
      }
      const Coefficients& coefficients = take_coefficients(tile);
      Sums sums;
      int step = 0;
      ISOBIT_NO_UNROLL
      do {
        typename Sums::Values values;
        prepare(inputs, coefficients, tile, step, values);
        const bool is_last = step + 1 == steps_;
        load_step(inputs, is_last ? tile + tile_stride() : tile, is_last ? 0 : step + 1);
        platform::issue_loads();
        sums.extend_chains(shared_.weights, step, values);
      } while (++step < steps_);
      sums.sum_chains();
      sums.write(pre_, tile + own_token_, slice_, first_row_);
    }
  }

  // A team has one tile, and all its loads in flight at once: it waits for memory only once.
  ISOBIT_DEVICE void run_one_tile() {
    const int tile = first_tile();
    Inputs inputs[kSteps];
    ISOBIT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      if (tile < tokens_ && step < steps_) load_step(inputs[step], tile, step);
    }
    stage();
    __syncthreads();
    if (tile >= tokens_) return;
    Sums sums;
    ISOBIT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      if (step >= steps_) break;
      typename Sums::Values values;
      prepare(inputs[step], shared_.coefficients[team_][0], tile, step, values);
      sums.extend_chains(shared_.weights, step, values);
    }
    sums.sum_chains();
    sums.write(pre_, tile + own_token_, slice_, first_row_);
  }

  // A tile is named by its first token. They are dealt to the blocks in turn, so that the last few
  // are spread over the GPU.
  [[nodiscard]] ISOBIT_DEVICE int first_tile() const {
    return params_.first_projected + static_cast<int>(team_ * gridDim.y + blockIdx.y) * kTileTokens;
  }
  ISOBIT_DEVICE static int tile_stride() {
    return static_cast<int>(gridDim.y) * kTeams * kTileTokens;
  }

  // This thread's run in stream 0 of a token. The launcher has checked that the stride fits.
  template <class Byte>
  [[nodiscard]] ISOBIT_DEVICE Byte* run_in(const Rows<Byte>& rows, int token, int step) const {
    const unsigned column = slice_ * kSliceColumns + own_chain() * kRunColumns;
    return rows.data + 2 * (uint64_t{column} + int64_t{step} * kStepColumns) +
           uint64_t{static_cast<uint32_t>(token)} * static_cast<uint32_t>(rows.token_stride);
  }

  ISOBIT_DEVICE void stage() {
    stage_coefficients(first_tile());
    const int64_t first =
        int64_t{first_row_} * kStreams * pre_.hidden + int64_t{slice_} * kSliceColumns;
    shared_.weights.stage(pre_.fn + first, pre_.hidden, steps_, team_);
    copies_.wait();
  }

  ISOBIT_DEVICE void stage_coefficients(int tile) {
    static_assert(kTileTokens * kCoefficients <= kTeam);
    const auto member = static_cast<int>(threadIdx.x % kTeam / kCoefficients);
    const auto which = static_cast<int>(threadIdx.x % kTeam % kCoefficients);
    const int64_t token = tile + member;
    if (member >= kTileTokens || token >= tokens_ || (which == kPreIn && !collapses_)) return;
    const float* source = which == kPreIn  ? pre_.pre_in + token * kStreams
                          : which == kPost ? post_.post + token * kStreams
                                           : post_.comb + (token * kStreams + which - kComb) * 4;
    copies_.start(shared_.coefficients[team_][buffer_][member][which], source);
  }

  // Waits for this tile's coefficients, and sends for the next one's.
  ISOBIT_DEVICE const Coefficients& take_coefficients(int tile) {
    const Coefficients& arrived = shared_.coefficients[team_][buffer_];
    if (kFused || collapses_) {
      copies_.wait();
      platform::sync_32_lanes();
      buffer_ ^= 1;
      stage_coefficients(tile + tile_stride());
    }
    return arrived;
  }

  // Past the end of the batch a thread rereads the last token, and its results are dropped.
  ISOBIT_DEVICE void load_step(Inputs& inputs, int tile, int step) const {
    const InputRows& residual = kFused ? post_.residual : pre_.residual;
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      const int token = std::min(tile + own_token_ + t, tokens_ - 1);
      if constexpr (kFused) inputs.x[t] = platform::load_aligned<Run>(run_in(post_.x, token, step));
      const unsigned char* source = run_in(residual, token, step);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        inputs.streams[t][i] = platform::load_aligned<Run>(source + i * residual.stream_stride);
      }
    }
  }

  // Mixes and collapses the streams, where that is wanted, and widens them.
  ISOBIT_DEVICE void prepare(Inputs& inputs, const Coefficients& coefficients, int tile, int step,
                             typename Sums::Values& values) const {
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      Run(&streams)[kStreams] = inputs.streams[t];
      if constexpr (kFused) {
        const int token = tile + own_token_ + t;
        const platform::Vector* own = coefficients[own_token_ + t];
        mix_streams<Format>(inputs.x[t], streams, own[kPost], own + kComb, streams);
        const bool writes = first_row_ == 0 && token < tokens_;
        unsigned char* target = run_in(post_.out, std::min(token, tokens_ - 1), step);
        ISOBIT_UNROLL
        for (int j = 0; j < kStreams; ++j) {
          platform::store_if(writes, target + j * post_.out.stream_stride, streams[j]);
        }
      }
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) values[i][t] = unpack<Format>(streams[i]);
    }
    if constexpr (kStaging.overlaps) free_inputs(values);
    if (!collapses_) return;
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      const int token = tile + own_token_ + t;
      const Floats<4> gates = floats_of(coefficients[own_token_ + t][kPreIn]);
      platform::store_if(token < tokens_,
                         run_in(pre_.layer_input, std::min(token, tokens_ - 1), step),
                         collapse_streams<Format>(inputs.streams[t], gates));
    }
  }

  // The next step's loads can then land in the inputs' registers, and need no copy at its start.
  ISOBIT_DEVICE static void free_inputs(typename Sums::Values& values) {
    ISOBIT_UNROLL
    for (int run = 0; run < kStreams * kTokens; ++run) {
      ISOBIT_UNROLL
      for (float& value : values[run / kTokens][run % kTokens].at) platform::compute_now(value);
    }
  }

  const Params& params_;
  Shared& shared_;
  const PostProblem& post_ = params_.post;
  const PreProblem& pre_ = params_.pre;
  platform::StagedCopies copies_;
  int buffer_ = 0;

  const int tokens_ = static_cast<int>(pre_.tokens);
  const int slice_ = static_cast<int>(blockIdx.x % static_cast<unsigned>(pre_.slices()));
  const int first_row_ =
      kRows == projection_rows(kStreams) ? 0 : static_cast<int>(blockIdx.x) / pre_.slices() * kRows;
  const int steps_ = std::min(+kSteps, pre_.hidden / kStepColumns - slice_ * kSteps);
  const bool collapses_ = !kOverlaps && pre_.pre_in != nullptr && first_row_ == 0;
  const int team_ = own_team();
  const int own_token_ = own_token_set() * kTokens;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
