// The kernel for many rows of x, which is bound by arithmetic. A block has one output for each
// thread. Each unit owns a strip of them and goes through every segment of K in turn. A finished
// segment meets the sums that wait in the tree, the lowest level first.
#pragma once

#include <cstdint>

#include "device/trees.h"
#include "ops/matmul/strip.h"
#include "ops/matmul/wide_strip.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct TiledKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kMinBlocks = kVariants[kVariant].blocks;
  static constexpr int kSlots = kVariants[kVariant].slots;

  using Params = Work;
  struct Shared {
    alignas(kLineBytes) uint8_t stages[kStages][kSlots / kPanelSlots * Decoder::kSlabBytes];
    // The finished sums end up at level 0.
    float waiting[kTreeLevels][kSlots][kThreads + kBankPadding];
  };

  static int64_t tiles_for_block(const Product& /*product*/, int64_t /*batches*/,
                                 int /*multiprocessors*/) {
    return kThreads / kTileOutputs;
  }

  template <class AnyStrip>
  ISOBIT_DEVICE static void sum_segments(const Work& work, const Batch& batch, Shared& shared) {
    static_assert(sizeof(typename AnyStrip::Stage) == sizeof shared.stages[0]);
    const uint32_t first = threadIdx.x / AnyStrip::kLanes * AnyStrip::kLanes;
    AnyStrip strip(work, batch, (blockIdx.x * kThreads + first) / kTileOutputs,
                   reinterpret_cast<typename AnyStrip::Stage*>(shared.stages));
    uint32_t chunk = 0;
    ISOBIT_NO_UNROLL
    for (uint32_t segment = 0; segment < work.segments; ++segment) {
      const uint32_t end =
          segment_start(segment + 1, work.product.weight.chunks, work.product.shards);
      ISOBIT_NO_UNROLL
      for (; chunk < end; ++chunk) strip.add_chunk(static_cast<int>(chunk));
      const int levels = device::levels_to_take_in(segment);
      ISOBIT_NO_UNROLL
      for (int level = 0; level < levels; ++level) {
        strip.for_each_sum([&](uint32_t slot, int output, float& sum) {
          sum = shared.waiting[level][slot][first + output] + sum;
        });
      }
      const int target = segment + 1 == work.segments ? 0 : levels;
      strip.for_each_sum([&](uint32_t slot, int output, float& sum) {
        shared.waiting[target][slot][first + output] = sum;
        sum = 0;
      });
    }
  }

  ISOBIT_DEVICE static void sum_on_fastest_unit(const Work& work, const Batch& batch,
                                                Shared& shared) {
    const auto wide = [&]<class Wide>(const Wide& /*unit*/) {
      static_assert(kThreads == WideStrip<Wide, Decoder>::kThreads);
      sum_segments<WideStrip<Wide, Decoder>>(work, batch, shared);
    };
    const auto plain = [&]<class Unit>(Unit /*unit*/) {
      sum_segments<Strip<Unit, Decoder, kThreads, kSlots>>(work, batch, shared);
    };
    platform::with_wide_unit<kSlots>(wide, [&] { platform::with_matrix_unit(plain); });
  }

  ISOBIT_DEVICE static void run(const Work& work, Shared& shared) {
    const Batch batch = work.batch();
    if (batch.count == 0) return;
    sum_on_fastest_unit(work, batch, shared);
    __syncthreads();
    const uint32_t n = blockIdx.x * kThreads + threadIdx.x;
    if (n >= work.product.weight.outputs) return;
    const Output& output = work.product.output;
    const float bias = bias_of(output, batch.expert, n);
    for (int slot = 0; slot < batch.count; ++slot) {
      store_rounded(output, work.row_of(batch, slot), n,
                    shared.waiting[0][slot][threadIdx.x] + bias);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
