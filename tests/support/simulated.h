// Runs a piece of kernel code in the simulator.
#pragma once

#include "platform/target.h"
#include "support/backends.h"

namespace isobit::test {

// Calls body(shared) in each thread of one block, as on sm_90.
template <class Shared, class Body>
void simulate(int threads, const Body& body) {
  const auto run = [](const void* erased, void* shared) {
    (*static_cast<const Body*>(erased))(*static_cast<Shared*>(shared));
  };
  sim::run_grid({.architecture = "sm_90", .wave_size = 32}, {},
                {run, &body, threads, sizeof(Shared)});
}

}  // namespace isobit::test
