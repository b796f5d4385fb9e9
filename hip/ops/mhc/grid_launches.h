// The launches of the variants for `projection = grid`.
#pragma once

#include "ops/mhc/launches.h"
#include "ops/mhc/staged_kernel.h"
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

// Without `mixes`, only the residual of `post` counts.
template <class Op, int kVariant, class Format>
void launch_staged(const Call& call, const PostProblem& post, const PreWork& work, bool mixes) {
  const StagedParams params{post, work, mixes};
  if constexpr (Op::kVariants[kVariant].in_clusters) {
    if (launch_in_clusters<Op, kVariant, Format>(call, params)) return;
  }
  using Kernel = StagedKernel<Format, false>;
  const int down = std::clamp(call.device.multiprocessors / work.slices(), 1, params.all_tiles());
  platform::launch<Op, kVariant, Kernel>(call, {work.slices(), down}, params);
  launch_finish<Op, kVariant, Format>(call, work, 0);
  launch_rounding<Op>(call, work);
}

// mhc_pre or mhc_head.
template <class Op>
void launch_pre(const Call& call, const PreWork& work) {
  with_kernel_types<Op>(call, work.dtype, [&](auto format, auto variant) {
    using Format = decltype(format);
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (Op::kVariants[kVariant].is_for_grid) {
      if (work.is_on_grid() && suits_tuned_kernels(work)) {
        return launch_staged<Op, kVariant, Format>(call, {{}, {}, work.residual}, work, false);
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
