// As launch.h, for a kernel with Users whose rows of blocks are clusters (platform/cluster.h).
#pragma once

#include <algorithm>

#include "platform/cluster.h"
#include "platform/gpu_clusters.h"
#include "runtime/launch.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// How many clusters of `blocks` run at once. With 0, none may be launched.
template <class Kernel>
int resident_clusters(const Device& device, int blocks) {
  if (blocks > kMaxClusterBlocks) return 0;
  const int most = std::max(1, device.multiprocessors * Kernel::kMinBlocks / blocks);
#if ISOBIT_SIMULATED
  return most;
#else
  return std::min(most,
                  clusters_on_gpu(device, gpu_kernel<typename Kernel::Users, 0, Kernel>, blocks));
#endif
}

template <class Op, int kVariant, class Kernel>
void launch_clusters(const Call& call, Grid grid, const typename Kernel::Params& params) {
  using Shared = typename Kernel::Shared;
  static_assert(sizeof(Shared) <= Op::kVariants[kVariant].shared_bytes);
  static_assert(Kernel::Users::template has<Op>(kVariant));
#if ISOBIT_SIMULATED
  const auto body = [](const void* erased, void* shared) {
    Kernel::run(*static_cast<const typename Kernel::Params*>(erased),
                *static_cast<Shared*>(shared));
  };
  sim::run_clusters(call.device, grid, {body, &params, Kernel::kThreads, sizeof(Shared)});
#else
  launch_clusters_on_gpu(call.device, call.stream, gpu_kernel<typename Kernel::Users, 0, Kernel>,
                         grid, &params);
#endif
  if (call.trace != nullptr) {
    call.trace->push_back({Op::kName, call.shape_class, Op::kVariants[kVariant].name});
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
