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
inline bool is_elected() { return threadIdx.x % 32 == 0; }
inline void share_gates() {}
inline void await_shared_gates() { sim::cluster_barrier(); }
template <class T>
void send(unsigned block, T& target, const T& value, Gate& gate) {
  sim::send_value(sim::in_block(block, &gate), sim::in_block(block, &target), &value, sizeof value);
}
inline void arrive_in(unsigned block, Gate& gate) {
  sim::arrive_at_gate(sim::in_block(block, &gate), 0);
}
inline void await_sent(Gate& gate, uint32_t parity) { await(gate, parity); }

#elif ISOBIT_BULK_COPY

// A barrier of all its threads, for global memory too.
ISOBIT_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// True for one of an aligned run of 32 threads, which all call it. Unlike a test of threadIdx, it
// tells the compiler that only one will issue a copy or arrive at a gate.
ISOBIT_DEVICE bool is_elected() {
  uint32_t elected = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

// Two halves of a cheaper one, which goes between setting up gates and their use by other blocks.
ISOBIT_DEVICE void share_gates() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed;" ::: "memory");
}
ISOBIT_DEVICE void await_shared_gates() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

ISOBIT_DEVICE uint32_t address_in(unsigned block, const void* own) {
  uint32_t address = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(own)), "r"(block));
  return address;
}

// To that block's own `target`. Its `gate` must expect the bytes, before or after they come, and it
// must not end without them.
ISOBIT_DEVICE void send(unsigned block, Vector& target, const Vector& value, Gate& gate) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, "
      "[%1];" ::"r"(address_in(block, &target)),
      "r"(address_in(block, &gate)), "r"(value.word[0]), "r"(value.word[1]), "r"(value.word[2]),
      "r"(value.word[3])
      : "memory");
}
ISOBIT_DEVICE void send(unsigned block, float& target, float value, Gate& gate) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %2, [%1];" ::"r"(
          address_in(block, &target)),
      "r"(address_in(block, &gate)), "f"(value)
      : "memory");
}

// At that block's own `gate`. Who awaits it sees this thread's writes to global memory.
ISOBIT_DEVICE void arrive_in(unsigned block, Gate& gate) {
  asm volatile(
      "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(address_in(block, &gate))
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
