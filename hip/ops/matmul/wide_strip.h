// The tiled kernel's strip on a GPU with a WideUnit: two tiles for each warp, by 64 rows of x.
// While one half of the block waits for its matrix instructions, the other does its arithmetic.
#pragma once

#include <cstdint>

#include "ops/matmul/chunk_sums.h"
#include "ops/matmul/work.h"
#include "platform/staging.h"
#include "platform/wide_matrix.h"

#if ISOBIT_WIDE_UNIT
namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <class Decoder>
class WideStrip {
  using Unit = platform::MmaUnit;
  using Wide = platform::WideUnit;
  using Tile = Records<Unit, Decoder>;
  using Rows = SlabGroup<Unit, Decoder, Wide::kColumns>;
  static constexpr int kTiles = 2;

 public:
  static constexpr int kLanes = Unit::kLanes;
  static constexpr int kThreads = 2 * Wide::kThreads;
  static constexpr int kSlots = Wide::kColumns;

  struct Stage {
    Wide::Columns planes[kLimbs][Tile::kSteps];
    alignas(16) float scales[kSlots];
  };

  // Each warp stages one group of slots. Those past the batch's end repeat its last.
  ISOBIT_DEVICE WideStrip(const Work& work, const Batch& batch, uint32_t first_tile, Stage* stages)
      : decoder_(work.product.weight, work.matrix(batch)),
        stages_(stages),
        chunks_(work.product.weight.chunks) {
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      tiles_[t].start_at(work.matrix(batch) + work.tile_offset(first_tile + t));
      tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
    }
    const uint32_t last = batch.count - 1;
    const uint32_t slot = own_slot() < last ? own_slot() : last;
    const uint8_t* slab = work.first_panel(batch) + slot / kPanelSlots * work.panel_stride;
    source_ = {slab + slot % kPanelSlots * Decoder::kChunk + Rows::value_offset(),
               slab + kLimbs * plane_bytes(Decoder::kChunk) + slot % kPanelSlots * 4};
    if (chunks_ == 0) return;
    start_copies(stages_[0], false);
    decode(0, true);
    finish_copies();
    __syncthreads();
  }

  ISOBIT_DEVICE void add_chunk(int chunk) {
    const Stage& stage = stages_[chunk & 1];
    const bool more = chunk + 1 < chunks_;
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      Wide::Sums classes[kLimbs];
      start_products(classes, stage);
      if (t == 0) start_copies(stages_[~chunk & 1], more);
      if (t == 1) finish_copies();
      Wide::wait();
      Wide::keep(classes);
      add_sums(sums_[t], classes, stage);
      decode(1 - t, t == 0 || more);
    }
    __syncthreads();
  }

  template <class Take>
  ISOBIT_DEVICE void for_each_sum(const Take& take) {
    Rows::for_each_sum(sums_, take);
  }

 private:
  ISOBIT_DEVICE static uint32_t own_slot() { return threadIdx.x / Unit::kParts; }

  // Past the last chunk it copies that one again, which costs less than a branch.
  ISOBIT_DEVICE void start_copies(Stage& stage, bool of_next_chunk) {
    const int step = of_next_chunk ? Decoder::kSlabBytes : 0;
    source_ = {source_.values + step, source_.scales + step};
    constexpr int kWords = Tile::kLaneInputs / 4;
    ISOBIT_UNROLL
    for (int i = 0; i < kLimbs * kWords; ++i) {
      const int limb = i / kWords;
      const int w = i % kWords;
      auto& group = stage.planes[limb][w / Unit::kWords][threadIdx.x / kLanes];
      copies_.start(group[w % Unit::kWords][lane_of<Unit>()],
                    source_.values + limb * plane_bytes(Decoder::kChunk) + 4 * w);
    }
    if (threadIdx.x % Unit::kParts == 0) copies_.start(stage.scales[own_slot()], source_.scales);
  }

  ISOBIT_DEVICE void finish_copies() {
    copies_.wait();
    Wide::publish();
  }

  // Only one spare record follows the last tile.
  ISOBIT_DEVICE void decode(int t, bool fetch_next) {
    weights_ = Tile::decode(decoder_, fetched_[t]);
    Wide::keep(weights_.high);
    if constexpr (Decoder::kHasLowByte) Wide::keep(weights_.low);
    if (fetch_next) tiles_[t].template fetch<platform::Reuse::kLikely>(fetched_[t]);
  }

  ISOBIT_DEVICE void start_products(Wide::Sums (&classes)[kLimbs], const Stage& stage) const {
    ISOBIT_UNROLL
    for (int i = 0; i < Wide::kGroups * 4; ++i) classes[0][i / 4][i / 2 % 2][i % 2] = kHalf;
    Wide::keep(classes[0]);
    Wide::begin();
    Wide::start<false>(classes[2], weights_.high[0], stage.planes[2][0]);
    Wide::start<false>(classes[1], weights_.high[0], stage.planes[1][0]);
    ISOBIT_UNROLL
    for (int step = 0; step < Tile::kSteps; ++step) {
      ISOBIT_UNROLL
      for (int limb = 0; limb < (step == 0 ? 1 : kLimbs); ++limb) {
        Wide::start<true>(classes[limb], weights_.high[step], stage.planes[limb][step]);
      }
      ISOBIT_UNROLL
      for (int limb = 1; limb < (Decoder::kHasLowByte ? kLimbs : 0); ++limb) {
        Wide::start<true>(classes[limb - 1], weights_.low[step], stage.planes[limb][step]);
      }
    }
    Wide::end();
  }

  ISOBIT_DEVICE void add_sums(typename Rows::Sums (&sums)[Wide::kGroups],
                              const Wide::Sums (&classes)[kLimbs], const Stage& stage) const {
    ISOBIT_UNROLL
    for (int g = 0; g < Wide::kGroups; ++g) {
      const auto scales =
          platform::load_words<2>(&stage.scales[g * Rows::kSlots + Rows::sum_slot()]);
      ISOBIT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int r = i / 2;
        const int s = i % 2;
        add_chunk_sum(sums[g][r][s], classes[2][g][r][s], classes[1][g][r][s], classes[0][g][r][s],
                      numerics::float_of(scales.word[s]), weights_.scale[r]);
      }
    }
    Wide::keep(sums);
  }

  Decoder decoder_;
  Stage* stages_;
  int chunks_;
  Tile tiles_[kTiles];
  typename Tile::Fetched fetched_[kTiles];
  typename Tile::Weights weights_{};
  Place source_{};
  platform::StagedCopies copies_;
  typename Rows::Sums sums_[kTiles][Wide::kGroups]{};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
#endif
