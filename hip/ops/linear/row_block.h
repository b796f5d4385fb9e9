// A block that goes along 1, 2, 4 or 8 rows of a slab, with four lanes for each chunk.
#pragma once

#include <cstdint>

#include "ops/linear/layout.h"
#include "platform/lanes.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

class RowBlock {
 public:
  static constexpr int kThreads = 256;

  struct Shared {
    uint32_t of_run[2][kThreads / 32][kSlabRows];
  };

  // The block has 2^shift rows.
  ISOBIT_DEVICE RowBlock(int shift, Shared& shared) : shift_(shift), shared_(shared) {}

  [[nodiscard]] ISOBIT_DEVICE int32_t first_row() const { return blockIdx.x << shift_; }
  [[nodiscard]] ISOBIT_DEVICE int32_t row() const { return first_row() + own_row(); }
  ISOBIT_DEVICE static int quarter() { return threadIdx.x % kQuarters; }

  // A thread's chunks are chunk_stride() apart.
  [[nodiscard]] ISOBIT_DEVICE int first_chunk() const { return threadIdx.x / kQuarters >> shift_; }
  [[nodiscard]] ISOBIT_DEVICE int chunk_stride() const { return kThreads / kQuarters >> shift_; }

  // Calls body(chunk, first column). A run of 32 lanes stays together, so it may pass the end.
  template <class Body>
  ISOBIT_DEVICE void for_each_chunk(int chunks, const Body& body) const {
    const int ahead = threadIdx.x % 32 / kQuarters >> shift_;
    ISOBIT_NO_UNROLL
    for (int chunk = first_chunk(); chunk - ahead < chunks; chunk += chunk_stride()) {
      body(chunk, chunk * kChunk + quarter() * kQuarterInputs);
    }
  }

  // Calls body(index) for this thread's share of a row's chunks, which is seldom more than one.
  template <class Body>
  ISOBIT_DEVICE void for_each_index(int count, const Body& body) const {
    ISOBIT_NO_UNROLL
    for (int index = first_chunk(); index < count; index += chunk_stride()) body(index);
  }

  // Both combine the values of the first quarters' threads, and may be called once.
  [[nodiscard]] ISOBIT_DEVICE float largest(float step) const {
    return numerics::float_of(over_row(numerics::bits_of(step), shared_.of_run[0],
                                       [](uint32_t a, uint32_t b) { return a > b ? a : b; }));
  }
  [[nodiscard]] ISOBIT_DEVICE uint32_t sum(uint32_t value) const {
    return over_row(value, shared_.of_run[1], [](uint32_t a, uint32_t b) { return a + b; });
  }

  // The unit of a row whose steps for_each_step(body) gives.
  template <class ForEachStep>
  [[nodiscard]] ISOBIT_DEVICE float unit(const ForEachStep& for_each_step) const {
    float own = 0;
    if (quarter() == 0) for_each_step([&](float step) { own = numerics::larger_step(own, step); });
    const numerics::RowGauge gauge(largest(own));
    uint32_t shares = 0;
    if (quarter() == 0) for_each_step([&](float step) { shares += gauge.share(step); });
    return gauge.unit(sum(shares));
  }

 private:
  [[nodiscard]] ISOBIT_DEVICE int own_row() const {
    return threadIdx.x / kQuarters & ((1 << shift_) - 1);
  }

  template <class Combine>
  ISOBIT_DEVICE uint32_t over_row(uint32_t value, uint32_t (&of_run)[kThreads / 32][kSlabRows],
                                  const Combine& combine) const {
    ISOBIT_NO_UNROLL
    for (int mask = kQuarters << shift_; mask < 32; mask *= 2) {
      value = combine(value, platform::shuffle_xor<32>(value, mask));
    }
    if (static_cast<int>(threadIdx.x % 32) == own_row() * kQuarters) {
      of_run[threadIdx.x / 32][own_row()] = value;
    }
    __syncthreads();
    value = of_run[0][own_row()];
    ISOBIT_UNROLL
    for (int run = 1; run < kThreads / 32; ++run) value = combine(value, of_run[run][own_row()]);
    return value;
  }

  int shift_;
  Shared& shared_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
