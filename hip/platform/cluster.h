// Hopper's clusters: blocks that run at the same time, and write to each other's shared memory.
// A cluster is one row of the grid, so a block's place in it is blockIdx.x.
#pragma once

#include <cstdint>

#include "platform/bulk_copy.h"
#include "platform/memory.h"

#if ISOBIT_SIMULATED
#include "platform/sim/cluster.h"
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// Past 8, a GPU may have no room for one: see resident_clusters.
inline constexpr int kMaxClusterBlocks = 16;

#if ISOBIT_SIMULATED

inline void sync_cluster() { sim::cluster_barrier(); }
inline void send(unsigned block, Vector& target, const Vector& value, Gate& gate) {
  sim::send_vector(sim::in_block(block, &gate), sim::in_block(block, &target), &value);
}
inline void await_sent(Gate& gate, uint32_t parity) { await(gate, parity); }

#elif ISOBIT_BULK_COPY

// A barrier of all its threads, for global memory too. One must come between setting up a gate and
// the first send to it, and one before a block ends.
ISOBIT_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// To that block's own `target`. Its `gate` must expect the bytes, before or after they come.
ISOBIT_DEVICE void send(unsigned block, Vector& target, const Vector& value, Gate& gate) {
  asm volatile(
      "{.reg .b32 to, at; mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 at, %1, "
      "%2; st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {%3, %4, %5, "
      "%6}, [at];}" ::"r"(shared_address(&target)),
      "r"(shared_address(&gate)), "r"(block), "r"(value.word[0]), "r"(value.word[1]),
      "r"(value.word[2]), "r"(value.word[3])
      : "memory");
}

// As await, for a gate that other blocks send to.
ISOBIT_DEVICE void await_sent(Gate& gate, uint32_t parity) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], %1; "
      "@!p bra again;}" ::"r"(shared_address(&gate)),
      "r"(parity)
      : "memory");
}

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
