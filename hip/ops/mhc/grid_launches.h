// The launches of the variants for `projection = grid`.
#pragma once

#include "ops/mhc/grid_kernel.h"
#include "ops/mhc/launches.h"
#include "ops/mhc/staged_kernel.h"
#include "ops/mhc/tile_kernel.h"
#include "runtime/launch_clusters.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// False if a row is too short or too long for a cluster, or the GPU has no room for one.
template <class Op, int kVariant, class Format>
bool launch_in_clusters(const Call& call, StagedParams params) {
  using Kernel = StagedKernel<Format, true>;
  const PreWork& work = params.pre;
  const int across = ceil_div(work.slices(), Kernel::kSlices);
  const int clusters = platform::resident_clusters<Op, kVariant, Kernel>(call.device, across);
  if (clusters == 0) return false;
  params.rounds =
      work.rounded.output.is_wanted() && work.rounded.count <= params.all_tiles() * kTileTokens;
  const int down = std::min(clusters, params.all_tiles());
  platform::launch_clusters<Op, kVariant, Kernel>(call, {across, down}, params);
  if (!params.rounds) launch_rounding<Op>(call, work);
  return true;
}

// Likewise, and if there are too few slices for each token of a tile to have a block.
template <class Op, int kVariant, class Format>
bool launch_in_tiles(const Call& call, const TileParams& params) {
  using Kernel = TileKernel<Format>;
  const PreWork& work = params.pre;
  if (work.slices() < std::min<int64_t>(work.tokens, kTileTokens) ||
      platform::resident_clusters<Op, kVariant, Kernel>(call.device, work.slices()) == 0) {
    return false;
  }
  platform::launch_clusters<Op, kVariant, Kernel>(
      call, {work.slices(), ceil_div(work.tokens, kTileTokens)}, params);
  launch_rounding<Op>(call, work);
  return true;
}

// Except for mhc_post_pre, only the residual of `post` counts.
template <class Op, int kVariant, class Format>
void launch_on_grid(const Call& call, const PostProblem& post, const PreWork& work) {
  constexpr bool kMixes = std::is_same_v<Op, op::mhc_post_pre>;
  constexpr GridPlan kPlan = Op::kVariants[kVariant].plan;
  const StagedParams params{post, work, kMixes};
  if constexpr (kPlan == GridPlan::kOneTile) {
    if (launch_in_tiles<Op, kVariant, Format>(call, {post, work, kMixes})) return;
  } else if constexpr (kPlan == GridPlan::kClusters) {
    if (launch_in_clusters<Op, kVariant, Format>(call, params)) return;
  }
  const platform::Grid grid{work.slices(), std::clamp(call.device.multiprocessors / work.slices(),
                                                      1, params.all_tiles())};
  if constexpr (kMixes) {
    platform::launch<Op, kVariant, StagedKernel<Format, false>>(call, grid, params);
  } else {
    platform::launch<Op, kVariant, GridKernel<Format>>(call, grid, work);
  }
  launch_finish<Op, kVariant, Format>(call, work, 0, false);
  launch_rounding<Op>(call, work);
}

// mhc_pre or mhc_head.
template <class Op>
void launch_pre(const Call& call, const PreWork& work) {
  with_kernel_types<Op>(call, work.dtype, [&](auto format, auto variant) {
    using Format = decltype(format);
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (Op::kVariants[kVariant].is_for_grid()) {
      if (work.is_on_grid() && suits_tuned_kernels(work)) {
        return launch_on_grid<Op, kVariant, Format>(call, {{}, {}, work.residual}, work);
      }
    } else if constexpr (kVariant != kGeneric) {
      if (!work.is_on_grid() && suits_tuned_kernels(work)) {
        return launch_tuned_pre<Op, kVariant, Format, false>(call, {{}, work});
      }
    }
    launch_generic_pre<Op, Format>(call, work);
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
