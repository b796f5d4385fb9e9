// HIP's kernel language, for a host compiler.
#pragma once

#include "platform/sim/simulator.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __device__
#define __syncthreads() ::isobit::sim::barrier()
#define threadIdx (::isobit::sim::position.thread)
#define blockIdx (::isobit::sim::position.block)
#define blockDim (::isobit::sim::position.block_size)
#define gridDim (::isobit::sim::position.grid_size)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
