// Launches in which each row of the grid is a cluster: see cluster.h.
#pragma once

#include "platform/gpu.h"

namespace isobit::platform {

// How many clusters of `blocks` the GPU runs at once. It may be 0.
int clusters_on_gpu(const Device& device, const GpuKernel& kernel, int blocks);

// Only after clusters_on_gpu has found room for rows of this length.
void launch_clusters_on_gpu(const Device& device, isobit_stream stream, const GpuKernel& kernel,
                            Grid grid, const void* params);

}  // namespace isobit::platform
