// The tiled kernel's strip: a matrix unit's kTiles x 16 outputs by kSlots rows of x. It goes along
// K a chunk at a time, and the block's strips share the stages of slabs in shared memory.
#pragma once

#include <cstdint>

#include "device/pipeline.h"
#include "ops/matmul/chunk_sums.h"
#include "ops/matmul/work.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <class Unit, class Decoder, int kThreads, int kSlots>
class Strip {
  using Tile = Records<Unit, Decoder>;
  using Rows = SlabGroup<Unit, Decoder, kSlots>;
  static constexpr int kTiles = Unit::kLanes / kTileOutputs;
  static constexpr int kGroups = kSlots / Rows::kSlots;
  static constexpr int kPanels = kSlots / kPanelSlots;
  static constexpr int kSlabVectors = Decoder::kSlabBytes / sizeof(platform::Vector);
  static constexpr int kCopiers = kThreads / kPanels;  // For each panel.

 public:
  static constexpr int kLanes = Unit::kLanes;
  using Stage = platform::Vector[kPanels][kSlabVectors];

  // Panels past the batch's end repeat its first.
  ISOBIT_DEVICE Strip(const Work& work, const Batch& batch, uint32_t first_tile, Stage* stages)
      : decoder_(work.product.weight, work.matrix(batch)),
        pipeline_(stages),
        chunks_(work.product.weight.chunks) {
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      tiles_[t].start_at(work.matrix(batch) + work.tile_offset(first_tile + t));
      tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
    }
    const auto panel = static_cast<int>(threadIdx.x / kCopiers);
    next_ = work.first_panel(batch) + threadIdx.x % kCopiers * sizeof(platform::Vector) +
            (panel * kPanelSlots < batch.count ? panel * work.panel_stride : 0);
    pipeline_.prime([&](int chunk) { stage_rows(chunk); });
  }

  ISOBIT_DEVICE void add_chunk(int chunk) {
    typename Tile::Weights weights[kTiles];
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      weights[t] = Tile::decode(decoder_, fetched_[t]);
      tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
    }
    pipeline_.await();
    __syncthreads();
    stage_rows(chunk + pipeline_.kAhead);
    ISOBIT_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      const int slot = g * Rows::kSlots;
      const auto* slab =
          reinterpret_cast<const uint8_t*>(pipeline_.stage(chunk)[slot / kPanelSlots]);
      const Rows rows(place_in_slab<Rows, Decoder::kChunk>(slab, slot % kPanelSlots, kPanelSlots));
      ISOBIT_UNROLL
      for (int t = 0; t < kTiles; ++t) rows.add_to(sums_[t][g], weights[t]);
    }
  }

  template <class Take>
  ISOBIT_DEVICE void for_each_sum(const Take& take) {
    Rows::for_each_sum(sums_, take);
  }

 private:
  ISOBIT_DEVICE void stage_rows(int chunk) {
    if (chunk >= chunks_) return;
    Stage& stage = pipeline_.stage(chunk);
    const auto first = static_cast<int>(threadIdx.x % kCopiers);
    ISOBIT_UNROLL
    for (int i = 0; i < kSlabVectors; i += kCopiers) {
      if (first + i < kSlabVectors) {
        pipeline_.copy(stage[threadIdx.x / kCopiers][first + i],
                       next_ + i * sizeof(platform::Vector));
      }
    }
    next_ += Decoder::kSlabBytes;
  }

  Decoder decoder_;
  device::Pipeline<Stage, kStages> pipeline_;
  int chunks_;
  const uint8_t* next_;
  Tile tiles_[kTiles];
  typename Tile::Fetched fetched_[kTiles];
  typename Rows::Sums sums_[kTiles][kGroups]{};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
