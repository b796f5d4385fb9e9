// As launch.h, for a kernel whose rows of blocks are clusters (platform/cluster.h).
#pragma once

#include <algorithm>

#include "platform/cluster.h"
#include "platform/gpu_clusters.h"
#include "runtime/launch.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// How many clusters of `blocks` run at once, one block to a multiprocessor. With 0, none may be
// launched. PTX leaves a send undefined in a cluster of one block.
template <class Op, int kVariant, class Kernel>
int resident_clusters(const Device& device, int blocks) {
  if (blocks < 2 || blocks > kMaxClusterBlocks) return 0;
  const int most = std::max(1, device.multiprocessors / blocks);
#if ISOBIT_SIMULATED
  return most;
#else
  return std::min(most, clusters_on_gpu(device, kernel_of_variant<Op, kVariant, Kernel>(), blocks));
#endif
}

template <class Op, int kVariant, class Kernel>
void launch_clusters(const Call& call, Grid grid, const typename Kernel::Params& params) {
  check_listed<Op, kVariant, Kernel>();
#if ISOBIT_SIMULATED
  using Shared = typename Kernel::Shared;
  const auto body = [](const void* erased, void* shared) {
    Kernel::run(*static_cast<const typename Kernel::Params*>(erased),
                *static_cast<Shared*>(shared));
  };
  sim::run_clusters(call.device, grid, {body, &params, Kernel::kThreads, sizeof(Shared)});
#else
  launch_clusters_on_gpu(call.device, call.stream, kernel_of_variant<Op, kVariant, Kernel>(), grid,
                         &params);
#endif
  if (call.trace != nullptr) {
    call.trace->push_back({Op::kName, call.shape_class, Op::kVariants[kVariant].name});
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
