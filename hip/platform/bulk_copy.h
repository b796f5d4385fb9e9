// Hopper's copy engine, and the gates through which a block's threads hand stages to each other.
#pragma once

#include <cstdint>

#include "platform/target.h"

#if ISOBIT_SIMULATED
#include "platform/sim/gates.h"
#endif

#if ISOBIT_SIMULATED || defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define ISOBIT_BULK_COPY 1
#else
#define ISOBIT_BULK_COPY 0
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// In shared memory. A round ends when the threads have arrived and the copies have landed.
struct alignas(8) Gate {
  uint64_t state;
};

#if ISOBIT_SIMULATED

inline void set_up(Gate& gate, int arrivals) { sim::set_up_gate(&gate, arrivals); }
inline void arrive(Gate& gate) { sim::arrive_at_gate(&gate, 0); }
inline void arrive_and_expect(Gate& gate, uint32_t bytes) { sim::arrive_at_gate(&gate, bytes); }
inline void await(Gate& gate, uint32_t parity) { sim::await_gate(&gate, parity); }
inline void start_bulk_copy(void* target, const void* source, uint32_t bytes, Gate& gate) {
  sim::start_copy(&gate, target, source, bytes);
}
template <int kBytes>
inline void start_copy_or_clear(void* target, const void* source, bool copies, Gate& gate) {
  sim::start_own_copy(&gate, target, copies ? source : nullptr, kBytes);
}
inline void arrive_with_copies(Gate& gate) { arrive(gate); }
inline void show_to_matrix_unit() {}
inline int opaque(int value) { return value; }
template <int kCount>
inline void grow_registers() {}
template <int kCount>
inline void shrink_registers() {}

#elif ISOBIT_BULK_COPY

ISOBIT_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// A barrier of the block must follow.
ISOBIT_DEVICE void set_up(Gate& gate, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&gate)), "r"(arrivals)
               : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

ISOBIT_DEVICE void arrive(Gate& gate) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&gate)) : "memory");
}

// The round also waits for this many bytes of copies.
ISOBIT_DEVICE void arrive_and_expect(Gate& gate, uint32_t bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&gate)),
      "r"(bytes)
      : "memory");
}

// Until the round of this parity has ended. The round before the first counts as ended.
ISOBIT_DEVICE void await(Gate& gate, uint32_t parity) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra "
      "again;}" ::"r"(shared_address(&gate)),
      "r"(parity)
      : "memory");
}

// From global to shared memory, in whole aligned vectors.
ISOBIT_DEVICE void start_bulk_copy(void* target, const void* source, uint32_t bytes, Gate& gate) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(target)),
      "l"(source), "r"(bytes), "r"(shared_address(&gate))
      : "memory");
}

// One thread's copy of 4 or 16 aligned bytes, or zeros. It must then arrive_with_copies at the
// gate.
template <int kBytes>
ISOBIT_DEVICE void start_copy_or_clear(void* target, const void* source, bool copies,
                                       Gate& /*gate*/) {
  const uint32_t address = shared_address(target);
#define ISOBIT_COPY_OR_CLEAR(form, bytes)                                  \
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." form       \
               ".shared.global [%0], [%1], " bytes ", p;}" ::"r"(address), \
               "l"(source), "r"(static_cast<uint32_t>(copies))             \
               : "memory")
  if constexpr (kBytes == 4) ISOBIT_COPY_OR_CLEAR("ca", "4");
  if constexpr (kBytes == 16) ISOBIT_COPY_OR_CLEAR("cg", "16");
}

ISOBIT_DEVICE void arrive_with_copies(Gate& gate) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(shared_address(&gate))
               : "memory");
  arrive(gate);
}

// Goes between threads' own writes to shared memory and a matrix instruction that reads them.
ISOBIT_DEVICE void show_to_matrix_unit() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Keeps a value in a register, where the compiler would work it out again at each use.
ISOBIT_DEVICE int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// An aligned run of 128 threads takes registers that another has given up.
template <int kCount>
ISOBIT_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}
template <int kCount>
ISOBIT_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
