// The kernel for few rows of x, which is bound by reading the weights. A block has eight jobs, each
// one segment of K for one strip, and adds each strip's segments in tree order. A shard of K has
// fewer segments, so there a block takes more strips.
#pragma once

#include <cstdint>

#include "matmul/strip.h"
#include "matmul/work.h"
#include "platform/lanes.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct SplitKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kMinBlocks = kVariants[kVariant].min_blocks;
  static constexpr int kOutputs = kVariants[kVariant].outputs;
  static constexpr int kSlots = kVariants[kVariant].slots;
  static constexpr int kTiles = kOutputs / kTileOutputs;

  using Params = Work;
  struct Shared {
    float sums[kSegments][kSlots][kOutputs];
  };

  static int64_t blocks_across(const Product& product) {
    return ceil_div(product.weight.outputs, kOutputs * product.shards);
  }

  struct Job {
    uint32_t first_tile;
    uint32_t begin;  // Chunks.
    uint32_t end;

    ISOBIT_DEVICE Job(const Product& product, uint32_t index) {
      const uint32_t eighth = index * product.shards;  // Of K, going round once for each strip.
      first_tile = (blockIdx.x * product.shards + eighth / kSegments) * kTiles;
      begin = segment_start(eighth % kSegments, product.weight.chunks, 1);
      end = segment_start(eighth % kSegments + product.shards, product.weight.chunks, 1);
    }
  };

  // The same in every lane, and known to the compiler to be.
  template <int kLanes>
  ISOBIT_DEVICE static uint32_t unit_index() {
    return platform::shuffle<32>(threadIdx.x / kLanes, 0);
  }

  template <class Unit>
  ISOBIT_DEVICE static void sum_segment(const Work& work, const Batch& batch, uint32_t index,
                                        Shared& shared) {
    using Segment = Strip<Unit, Decoder, kTiles, kSlots, platform::Reuse::kNone>;
    const Job job(work.product, index);
    const uint8_t* matrix = work.matrix(batch);
    Segment strip(work, matrix, job.first_tile, job.begin);
    const uint8_t* slab = work.first_panel(batch) + job.begin * Decoder::kSlabBytes;
    const uint32_t first = kSlots < kPanelSlots ? batch.first_slot % kPanelSlots : 0;
    typename Segment::Place places[Segment::kGroups];
    ISOBIT_UNROLL
    for (int g = 0; g < Segment::kGroups; ++g) {
      // Groups past the batch's end repeat its first.
      const uint32_t slot = first + (g * Unit::kColumns < batch.count ? g * Unit::kColumns : 0);
      const uint32_t panel = kSlots > kPanelSlots ? slot / kPanelSlots : 0;
      places[g] = Segment::place(slab + panel * work.panel_stride, slot - panel * kPanelSlots,
                                 first + batch.count - panel * kPanelSlots);
    }
    ISOBIT_NO_UNROLL
    for (uint32_t chunk = job.begin; chunk < job.end; ++chunk) {
      strip.add_chunk([] {},
                      [&](int g) {
                        const auto at = places[g];
                        places[g] = {at.values + Decoder::kSlabBytes,
                                     at.scales + Decoder::kSlabBytes};
                        return at;
                      });
    }
    strip.hand_over(
        [&](int slot, int output, float sum) { shared.sums[index][slot][output] = sum; });
  }

  ISOBIT_DEVICE static void add_segments(const Work& work, const Batch& batch,
                                         const Shared& shared) {
    const int segments = work.product.segments();
    for (int strip = 0; strip < work.product.shards; ++strip) {
      for (auto i = static_cast<int>(threadIdx.x); i < batch.count * kOutputs; i += kThreads) {
        const int slot = i / kOutputs;
        const int output = i % kOutputs;
        const float sum = add_pairwise(
            segments, [&](int s) { return shared.sums[strip * segments + s][slot][output]; });
        work.store(batch, slot,
                   (int64_t{blockIdx.x} * work.product.shards + strip) * kOutputs + output, sum);
      }
    }
  }

  ISOBIT_DEVICE static void run(const Work& work, Shared& shared) {
    const Batch batch = work.batch();
    if (batch.count == 0) return;
    const auto sum_segments = [&]<class Unit>(Unit /*unit*/) {
      constexpr int kUnits = kThreads / Unit::kLanes;
      const uint32_t unit = unit_index<Unit::kLanes>();
      ISOBIT_NO_UNROLL
      for (int round = 0; round < kSegments / kUnits; ++round) {
        sum_segment<Unit>(work, batch, round * kUnits + unit, shared);
      }
    };
    if constexpr (kVariant == kGeneric) {
      sum_segments(platform::DotUnit{});
    } else {
      platform::with_matrix_unit(sum_segments);
    }
    __syncthreads();
    add_segments(work, batch, shared);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
