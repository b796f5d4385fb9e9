// Clusters in the simulator. A row of the grid runs together, and a block gets as far ahead of the
// others as the code allows.
#pragma once

#include "platform/sim/simulator.h"

namespace isobit::sim {

void run_clusters(const Device& device, platform::Grid grid, const Kernel& kernel);

// For use within a kernel.
void cluster_barrier();
// The same place in the shared memory of another block of the cluster.
void* in_block(unsigned block, void* own);
// What wake takes. Outside a cluster it is threadIdx.x.
int thread_in_cluster();
// Up to sixteen bytes. The target holds NaNs from now until some thread waits at the gate.
void send_value(void* gate, void* target, const void* value, uint32_t bytes);

}  // namespace isobit::sim
