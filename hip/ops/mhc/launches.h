// Which kernels a call launches, and over what grids.
#pragma once

#include <algorithm>
#include <utility>

#include "base/arguments.h"
#include "ops/mhc/finish_kernel.h"
#include "ops/mhc/generic_grid.h"
#include "ops/mhc/post_kernel.h"
#include "ops/mhc/project_kernel.h"
#include "ops/mhc/round_kernel.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Byte>
bool has_vectors(const Rows<Byte>& rows) {
  return is_aligned(rows.data, 16) && rows.token_stride % 16 == 0 && rows.stream_stride % 16 == 0 &&
         rows.token_stride <= UINT32_MAX;
}

inline bool suits_tuned_kernels(const PostProblem& problem) {
  return problem.streams == kStreams && problem.hidden % 8 == 0 && has_vectors(problem.x) &&
         has_vectors(problem.residual) && has_vectors(problem.out) &&
         is_aligned(problem.post, 16) && is_aligned(problem.comb, 16);
}

inline bool suits_tuned_kernels(const PreWork& problem) {
  const auto floats_are_aligned = [](auto... pointers) { return (is_aligned(pointers, 4) && ...); };
  const bool norm_suits = problem.norm_weight == nullptr || problem.norm_dtype == ISOBIT_F32 ||
                          problem.norm_dtype == problem.dtype;
  return problem.streams == kStreams && problem.hidden % kStepColumns == 0 && norm_suits &&
         has_vectors(problem.residual) && has_vectors(problem.layer_input) &&
         (problem.is_on_grid() || is_aligned(problem.fn, 16)) && is_aligned(problem.pre_in, 16) &&
         is_aligned(problem.norm_weight, 16) &&
         floats_are_aligned(problem.scale, problem.base, problem.pre, problem.post, problem.comb,
                            problem.mixes);
}

template <class Op, int kVariant, class Kernel>
void launch_post_kernel(const Call& call, const PostProblem& problem) {
  platform::launch<Op, kVariant, Kernel>(
      call, {problem.tokens * ceil_div(problem.hidden, Kernel::kBlockColumns)}, problem);
}

// Every variant's rounded form comes from this kernel, unless a cluster writes it.
template <class Op>
void launch_rounding(const Call& call, const PreWork& work) {
  if (!work.rounded.output.is_wanted()) return;
  platform::launch<Op, kGeneric, RoundKernel>(call, {work.rounded.count}, work);
}

template <class Op, class Format>
void launch_generic_pre(const Call& call, const PreWork& work) {
  using Project = GenericProjectKernel<Format>;
  if (work.is_on_grid()) {
    platform::launch<Op, kGeneric, GenericGridKernel>(call, {work.tokens * work.slices()}, work);
  } else {
    platform::launch<Op, kGeneric, Project>(
        call,
        {ceil_div(work.tokens, Project::kBlockTokens) * work.slices(),
         ceil_div(work.rows, Project::kRows)},
        work);
  }
  platform::launch<Op, kGeneric, GenericFinishKernel<Format>>(call, {work.tokens}, work);
  launch_rounding<Op>(call, work);
}

// How many blocks share out the tokens of one slice, given that `across` serve each token. Few is
// better, as each stages its weights, but they should come in whole rounds of what the GPU holds.
inline int64_t blocks_down(const Device& device, const Staging& staging, int64_t across,
                           int64_t tokens) {
  if (staging.loads == Loads::kWholeSlice) return ceil_div(tokens, staging.block_tokens());
  // A multiprocessor runs four teams at a time, and staging takes about as long as their tiles.
  const int64_t tiles = ceil_div(tokens, 4 * staging.tile_tokens());
  const int64_t resident = int64_t{device.multiprocessors} * staging.blocks;
  const auto cost = [&](int64_t down) {
    return ceil_div(across * down, resident) * (ceil_div(tiles, down) + 1);
  };
  int64_t best = 1;
  for (int rounds = 1; rounds <= 4; ++rounds) {
    const int64_t down = std::clamp<int64_t>(rounds * resident / across, 1, tiles);
    if (cost(down) < cost(best)) best = down;
  }
  return best;
}

// With `overlaps`, the batch is projected in parts, each beside the collapse of the one before.
// Returns how many tokens, from the first, it has collapsed with their own `pre`.
template <class Op, int kVariant, class Format, bool kFused>
int launch_projection(const Call& call, const PostPreProblem& both) {
  constexpr Staging kStaging = Op::kVariants[kVariant].staging;
  using Plain = ProjectKernel<ProjectConfigOf<Op, kVariant, kFused, false>, Format>;
  using Overlapping =
      ProjectKernel<ProjectConfigOf<Op, kVariant, kFused, kStaging.overlaps>, Format>;
  const int64_t tokens = both.pre.tokens;
  const int64_t across = int64_t{both.pre.slices()} * (both.pre.rows / kStaging.rows);
  const bool overlaps = kStaging.overlaps && both.pre.pre_in == nullptr;
  const int64_t down =
      blocks_down(call.device, kStaging, across, overlaps ? ceil_div(tokens, 4) : tokens);
  // A sweep gives every team one tile.
  const int64_t sweep = down * kStaging.block_tokens();
  const int64_t sweeps = ceil_div(tokens, sweep);
  // Each part costs a launch, but the last one's collapse hides behind nothing. Parts of two turns
  // pay once there are four of them.
  const int turns = sweeps >= 4 * 2 * kTilesPerTurn ? 2 : 1;
  const int64_t parts = overlaps ? ceil_div(sweeps, turns * kTilesPerTurn) : 1;
  ProjectParams params{both.post, both.pre, 0, 0};
  for (int64_t part = 0; part < parts; ++part) {
    const auto first = static_cast<int>(sweeps * part / parts * sweep);
    params.first_collapsed = std::exchange(params.first_projected, first);
    params.pre.tokens = std::min(tokens, sweeps * (part + 1) / parts * sweep);
    if (overlaps) {
      platform::launch<Op, kVariant, Overlapping>(call, {across, down}, params);
    } else {
      platform::launch<Op, kVariant, Plain>(call, {across, down}, params);
    }
  }
  return params.first_projected;
}

// The first `finished` tokens have their layer_input. With `is_collapsed`, all lack only the norm.
template <class Op, int kVariant, class Format>
void launch_finish(const Call& call, const PreProblem& problem, int finished, bool is_collapsed) {
  constexpr int kTeams = Op::kVariants[kVariant].finish_teams;
  const bool only_gates = is_collapsed && problem.norm_weight == nullptr;
  const int unfinished = only_gates ? 0 : static_cast<int>(problem.tokens) - finished;
  // A small batch waits for its Sinkhorn iterations, so they all start first.
  const bool is_small = problem.tokens <= int64_t{2} * kFewTokens * call.device.multiprocessors;
  const int gate_tokens = is_small ? kFewTokens : kTeams;
  const int64_t all_gate_blocks = problem.is_head() ? 0 : ceil_div(problem.tokens, gate_tokens);
  const int group_tokens = only_gates ? 0 : is_small ? unfinished : kTeams;
  const int64_t groups = group_tokens == 0 ? all_gate_blocks : ceil_div(unfinished, group_tokens);
  const auto gate_blocks = static_cast<unsigned>(ceil_div(all_gate_blocks, groups));
  const FinishParams params{problem,  unfinished,  gate_blocks, gate_blocks + group_tokens,
                            is_small, is_collapsed};
  const int64_t blocks = groups * params.group_blocks;
  if constexpr (Op::kVariants[kVariant].is_for_grid()) {
    using Crowded = FinishKernel<Format, kTeams, true>;
    if (ceil_div(blocks, call.device.multiprocessors) == Crowded::kMinBlocks) {
      return platform::launch<Op, kVariant, Crowded>(call, {blocks}, params);
    }
  }
  platform::launch<Op, kVariant, FinishKernel<Format, kTeams>>(call, {blocks}, params);
}

template <class Op, int kVariant, class Format, bool kFused>
void launch_tuned_pre(const Call& call, const PostPreProblem& both) {
  const int collapsed = launch_projection<Op, kVariant, Format, kFused>(call, both);
  launch_finish<Op, kVariant, Format>(call, both.pre, collapsed, both.pre.pre_in != nullptr);
  launch_rounding<Op>(call, both.pre);
}

// Calls body(format, variant) for the call's variant.
template <class Op, class Body>
void with_kernel_types(const Call& call, isobit_dtype dtype, const Body& body) {
  with_stream_format(dtype, [&](auto format) {
    platform::with_variant<Op>(call.variant, [&](auto variant) { body(format, variant); });
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
