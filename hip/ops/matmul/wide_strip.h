// The tiled kernel's strip on a GPU with a wide unit: two tiles for each warp, by 64 rows of x.
// While one half of the block waits for its products, the other does its arithmetic.
#pragma once

#include <cstdint>

#include "device/pipeline.h"
#include "device/tiles.h"
#include "ops/matmul/chunk_sums.h"
#include "ops/matmul/work.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <class Wide, class Decoder>
class WideStrip {
  using Unit = typename Wide::Unit;
  using Tile = Records<Unit, Decoder>;
  using Rows = SlabGroup<Unit, Decoder, Wide::kColumns>;
  using Plane = device::SharedColumnTile<Wide, Tile::kSteps>;
  using Classes = device::BackgroundSums<Wide, kLimbs>;  // From the bottom: see chunk_sums.h.
  static constexpr int kTiles = 2;

 public:
  static constexpr int kLanes = Unit::kLanes;
  static constexpr int kThreads = Plane::kThreads;
  static constexpr int kSlots = Wide::kColumns;

  struct Stage {
    Plane planes[kLimbs];
    alignas(16) float scales[kSlots];
  };

  ISOBIT_DEVICE WideStrip(const Work& work, const Batch& batch, uint32_t first_tile, Stage* stages)
      : decoder_(work.product.weight, work.matrix(batch)),
        pipeline_(stages),
        chunks_(work.product.weight.chunks) {
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      tiles_[t].start_at(work.matrix(batch) + work.tile_offset(first_tile + t));
      tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
    }
    source_ = own_row(work, batch);
    if (chunks_ == 0) return;
    pipeline_.prime([&](int chunk) { stage_rows(chunk, chunk > 0 && chunk < chunks_); });
    decode_weights(0, true);
    await_rows();
    __syncthreads();
  }

  ISOBIT_DEVICE void add_chunk(int chunk) {
    const Stage& stage = pipeline_.stage(chunk);
    const int ahead = chunk + pipeline_.kAhead;
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      Classes classes;
      start_products(classes, stage);
      if (t == 0) stage_rows(ahead, ahead < chunks_);
      if (t == 1) await_rows();
      add_classes(sums_[t], classes.finish(), stage);
      decode_weights(1 - t, t == 0 || chunk + 1 < chunks_);
    }
    __syncthreads();
  }

  template <class Take>
  ISOBIT_DEVICE void for_each_sum(const Take& take) {
    Rows::for_each_sum(sums_, take);
  }

 private:
  // What this thread stages of the first chunk. Slots past the batch's end repeat its last.
  ISOBIT_DEVICE static Place own_row(const Work& work, const Batch& batch) {
    const uint32_t last = batch.count - 1;
    const uint32_t slot = Plane::own_column() < last ? Plane::own_column() : last;
    const uint8_t* slab = work.first_panel(batch) + slot / kPanelSlots * work.panel_stride;
    return {slab + slot % kPanelSlots * Decoder::kChunk + Rows::value_offset(),
            slab + kLimbs * plane_bytes(Decoder::kChunk) + slot % kPanelSlots * 4};
  }

  // Past the last chunk it copies that one again, which costs less than a branch.
  ISOBIT_DEVICE void stage_rows(int chunk, bool moves_on) {
    Stage& stage = pipeline_.stage(chunk);
    const int step = moves_on ? Decoder::kSlabBytes : 0;
    source_ = {source_.values + step, source_.scales + step};
    ISOBIT_UNROLL
    for (int i = 0; i < kLimbs * Plane::kWords; ++i) {
      const int limb = i / Plane::kWords;
      const int w = i % Plane::kWords;
      pipeline_.copy(stage.planes[limb].own_word(w),
                     source_.values + limb * plane_bytes(Decoder::kChunk) + 4 * w);
    }
    if (threadIdx.x % Unit::kParts == 0) {
      pipeline_.copy(stage.scales[Plane::own_column()], source_.scales);
    }
  }

  ISOBIT_DEVICE void await_rows() {
    pipeline_.await();
    Plane::publish();
  }

  // Only one spare record follows the last tile.
  ISOBIT_DEVICE void decode_weights(int t, bool fetch_next) {
    weights_ = Tile::decode(decoder_, fetched_[t]);
    platform::pin(weights_.high.steps);
    if constexpr (Decoder::kHasLowByte) platform::pin(weights_.low.steps);
    if (fetch_next) tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
  }

  ISOBIT_DEVICE void start_products(Classes& classes, const Stage& stage) const {
    const auto& high = weights_.high.steps;
    const auto& low = weights_.low.steps;
    classes.preset(0, kHalf);
    classes.start([&] {
      classes.set_to_product(2, high[0], stage.planes[2].steps[0]);
      classes.set_to_product(1, high[0], stage.planes[1].steps[0]);
      ISOBIT_UNROLL
      for (int step = 0; step < Tile::kSteps; ++step) {
        ISOBIT_UNROLL
        for (int limb = 0; limb < (step == 0 ? 1 : kLimbs); ++limb) {
          classes.add_product(limb, high[step], stage.planes[limb].steps[step]);
        }
        ISOBIT_UNROLL
        for (int limb = 1; limb < (Decoder::kHasLowByte ? kLimbs : 0); ++limb) {
          classes.add_product(limb - 1, low[step], stage.planes[limb].steps[step]);
        }
      }
    });
  }

  ISOBIT_DEVICE void add_classes(typename Rows::Sums (&sums)[Wide::kGroups],
                                 const typename Classes::Tiles& classes, const Stage& stage) const {
    ISOBIT_UNROLL
    for (int g = 0; g < Wide::kGroups; ++g) {
      const auto scales =
          platform::load_words<2>(&stage.scales[g * Rows::kSlots + Rows::sum_slot()]);
      Rows::for_each_index([&](int r, int s) {
        add_chunk_sum(sums[g][r][s], classes[2][g][r][s], classes[1][g][r][s], classes[0][g][r][s],
                      numerics::float_of(scales.word[s]), weights_.scale[r]);
      });
    }
    platform::pin(sums);
  }

  Decoder decoder_;
  device::Pipeline<Stage, kStages> pipeline_;
  int chunks_;
  Tile tiles_[kTiles];
  typename Tile::Fetched fetched_[kTiles];
  typename Tile::Weights weights_{};
  Place source_{};
  typename Rows::Sums sums_[kTiles][Wide::kGroups]{};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
