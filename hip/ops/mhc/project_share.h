// Which part of the projection a thread has: a block has some rows of one slice, a team tiles of
// tokens, and a thread one chain for some tokens of each tile.
#pragma once

#include <algorithm>

#include "ops/mhc/slice_sums.h"
#include "ops/mhc/variants.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

struct ProjectParams {
  PostProblem post;  // Read only by a fused kernel.
  PreProblem pre;
  // Tokens are collapsed from the first of these to the second, and projected from there on.
  int first_collapsed;
  int first_projected;
};

// A type for each Staging, so that variants with the same one have the same kernel. A launch that
// overlaps has no pre_in, as registers cannot hold the state of both kinds of collapse.
template <Loads kLoads, int Rows, int Tokens, int Teams, int kBlocks, bool kCanOverlap, bool Fused,
          bool Overlaps>
struct ProjectConfig {
  static constexpr Staging kStaging{kLoads, Rows, Tokens, Teams, kBlocks, kCanOverlap};
  static constexpr int kRows = Rows;
  static constexpr int kTokens = Tokens;
  static constexpr int kTeams = Teams;
  static constexpr int kTileTokens = kStaging.tile_tokens();
  static constexpr bool kFused = Fused;
  static constexpr bool kOverlaps = Overlaps;
};

template <class Op, int kVariant, bool kFused, bool kOverlaps>
using ProjectConfigOf =
    ProjectConfig<Op::kVariants[kVariant].staging.loads, Op::kVariants[kVariant].staging.rows,
                  Op::kVariants[kVariant].staging.tokens, Op::kVariants[kVariant].staging.teams,
                  Op::kVariants[kVariant].staging.blocks, Op::kVariants[kVariant].staging.overlaps,
                  kFused, kOverlaps>;

template <class Config>
struct ProjectShare {
  ISOBIT_DEVICE explicit ProjectShare(const ProjectParams& given) : params(given) {}

  // A tile is named by its first token. They are dealt to the blocks in turn, so that the last few
  // are spread over the GPU.
  [[nodiscard]] ISOBIT_DEVICE int first_tile() const {
    return params.first_projected +
           static_cast<int>(team * gridDim.y + blockIdx.y) * Config::kTileTokens;
  }
  ISOBIT_DEVICE static int tile_stride() {
    return static_cast<int>(gridDim.y) * Config::kTeams * Config::kTileTokens;
  }

  // This thread's run in stream 0 of a token. Past the end of the batch it is the last token's,
  // and results are dropped. The launcher has checked that the stride fits.
  template <class Byte>
  [[nodiscard]] ISOBIT_DEVICE Byte* run_in(const Rows<Byte>& rows, int token, int step) const {
    const unsigned column = slice * kSliceColumns + own_chain() * kRunColumns;
    return rows.data + 2 * (uint64_t{column} + int64_t{step} * kStepColumns) +
           uint64_t{static_cast<uint32_t>(std::min(token, tokens - 1))} *
               static_cast<uint32_t>(rows.token_stride);
  }

  [[nodiscard]] ISOBIT_DEVICE const float* first_weight() const {
    return pre.fn + (int64_t{first_row} * kStreams * pre.hidden + int64_t{slice} * kSliceColumns);
  }

  const ProjectParams& params;
  const PostProblem& post = params.post;
  const PreProblem& pre = params.pre;

  const int tokens = static_cast<int>(pre.tokens);
  const int slice = static_cast<int>(blockIdx.x % static_cast<unsigned>(pre.slices()));
  const int first_row = Config::kRows == projection_rows(kStreams)
                            ? 0
                            : static_cast<int>(blockIdx.x) / pre.slices() * Config::kRows;
  const int steps = std::min(+kSteps, pre.hidden / kStepColumns - slice * kSteps);
  const bool collapses = !Config::kOverlaps && pre.pre_in != nullptr && first_row == 0;
  const int team = own_team();
  const int own_token = own_token_set() * Config::kTokens;  // The first, within a tile.
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
