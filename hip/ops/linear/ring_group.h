// The main loop of ring_kernel.h, for one group of 128 threads. Each instruction here takes time
// from the matrix unit, whichever group issues it, so two waves share what they can.
#pragma once

#include <cstdint>

#include "ops/linear/epilogue.h"
#include "ops/linear/ring_storage.h"
#include "platform/counters.h"
#include "platform/grid_unit.h"
#include "platform/staging.h"

#if ISOBIT_BULK_COPY
namespace isobit::linear {
inline namespace ISOBIT_TARGET {

template <Coding kCoding, RingShape kShape>
class RingGroup {
 public:
  using Storage = RingStorage<kCoding, kShape>;

  ISOBIT_DEVICE RingGroup(const Product& product, int group, Storage& storage)
      : product_(product),
        storage_(storage),
        team_(kShape.teams == 1 ? 0 : group / kShape.across),
        place_(group % kShape.across),
        rings_(storage.rings[team_]),
        x_(rings_.x_gates),
        weights_(rings_.weight_gates, place_),
        codes_(platform::opaque(word_offset(kCoding, 2 * output_pair(), quarter(), 0))),
        scales_(platform::opaque(
            scale_offset(kCoding, 2 * output_pair(), quarter(), product.weight.block_shift))) {
    if constexpr (kCoding == Coding::kTable) {
      storage.table.fill(product.packed, threadIdx.x, 128 * kShape.groups());
      meet();
    }
  }

  // With few slots there are registers to spare, and the epilogue's loads can go first.
  ISOBIT_DEVICE void multiply(const Item& item) {
    Totals totals;
    if constexpr (kShape.slots <= 16) {
      const Epilogue<kShape.slots> early = epilogue(item, 0);
      add_chunks(item, totals);
      if (writes(item, 0)) early.write(totals[0]);
    } else {
      add_chunks(item, totals);
      ISOBIT_NO_UNROLL
      for (int wave = 0; wave < kWaves && writes(item, wave); ++wave) {
        epilogue(item, wave).write(totals[0]);
        __builtin_memcpy(totals[0], totals[kWaves - 1], (kWaves - 1) * sizeof totals[0]);
      }
    }
  }

 private:
  static constexpr int kWaves = kShape.waves;
  static constexpr int kSums = kShape.slots / 2;
  // Where the registers allow it, the ratios are loaded while the unit works.
  static constexpr bool kLoadsEarly =
      kShape.slots <= 16 || (kShape.groups() == 2 && kCoding == Coding::kDense);
  using Unit = platform::WideGridUnit<kShape.slots>;
  using Totals = float[kWaves][kSums];

  struct Ratios {
    platform::Words<2> of_slab[kSums / 4];
  };

  // One chunk of a tile: decoded, or for dense weights still in its stage.
  struct Operand {
    platform::GridRows rows[platform::kGridSteps];
    int stage;
  };

  ISOBIT_DEVICE static int quarter() { return threadIdx.x % kQuarters; }
  ISOBIT_DEVICE static int output_pair() { return threadIdx.x % 128 / kQuarters; }

  [[nodiscard]] ISOBIT_DEVICE bool writes(const Item& item, int wave) const {
    if (kShape.split && blockIdx.x != 0) return false;
    return team_ == 0 && wave < item.waves(kShape) && place_ < item.tiles;
  }

  [[nodiscard]] ISOBIT_DEVICE Epilogue<kShape.slots> epilogue(const Item& item, int wave) const {
    const int tile = item.first_tile + item.clamped(place_);
    return {product_, item.batch_of(kShape, wave), tile * kTileOutputs + 2 * output_pair()};
  }

  // For all the lanes of a run of 32.
  ISOBIT_DEVICE static void arrive(platform::Gate& gate) {
    platform::sync_32_lanes();
    if (threadIdx.x % 32 == 0) platform::arrive(gate);
  }

  // A barrier that leaves out the threads that copy.
  ISOBIT_DEVICE void meet() {
    arrive(storage_.all_groups);
    platform::await(storage_.all_groups, meetings_++ & 1);
  }

  ISOBIT_DEVICE void fetch(Operand& operand) {
    weights_.await_filled();
    operand.stage = weights_.stage();
    weights_.advance(kShape.across);
    if constexpr (kCoding != Coding::kDense) {
      ISOBIT_UNROLL
      for (int row = 0; row < 2; ++row) {
        const uint8_t* record = rings_.weights[operand.stage].bytes;
        const Decoder<kCoding> decoder(record + codes_ + word_offset(kCoding, row, 0, 0),
                                       record + scales_, row == 1);
        ISOBIT_UNROLL
        for (int pair = 0; pair < kPairs; ++pair) {
          operand.rows[pair / 2][pair % 2][row] = decoder.values(pair, storage_.table);
        }
      }
    }
  }

  ISOBIT_DEVICE void load(Ratios& ratios, int stage) const {
    ISOBIT_UNROLL
    for (int slab = 0; slab < kSums / 4; ++slab) {
      ratios.of_slab[slab] =
          platform::load_words<2>(rings_.ratios[stage] + kSlabRows * slab + 2 * quarter());
    }
  }

  ISOBIT_DEVICE void add_wave(const Batch& batch, Operand& operand, bool frees_weights,
                              float (&totals)[kSums]) {
    x_.await_filled();
    const int x_stage = x_.stage();
    typename Unit::Sums sums;
    Unit unit(sums, &rings_.x[x_stage], batch.count);
    if constexpr (kCoding == Coding::kDense) {
      unit.start_in_memory(rings_.weights[operand.stage].bytes);
    } else {
      unit.start(operand.rows);
    }
    x_.advance();
    Ratios ratios;
    if constexpr (kLoadsEarly) load(ratios, x_stage);
    unit.wait();
    if (frees_weights) arrive(rings_.weight_gates.drained[operand.stage]);
    if constexpr (kCoding != Coding::kDense) Unit::settle(operand.rows);
    if constexpr (!kLoadsEarly) load(ratios, x_stage);
    if constexpr (kLoadsEarly) arrive(rings_.x_gates.drained[x_stage]);
    ISOBIT_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const float ratio = numerics::float_of(ratios.of_slab[i / 4].word[i % 2]);
      totals[i] = numerics::add_chunk(sums[i], ratio, totals[i]);
    }
    if constexpr (!kLoadsEarly) arrive(rings_.x_gates.drained[x_stage]);
  }

  ISOBIT_DEVICE void add_chunks(const Item& item, Totals& totals) {
    ISOBIT_UNROLL
    for (int i = 0; i < kWaves * kSums; ++i) totals[i / kSums][i % kSums] = numerics::kWholeOrigin;
    constexpr bool kDecodes = kCoding != Coding::kDense;
    const bool one_wave = item.waves(kShape) == 1;
    for (int chunk = Storage::first_chunk(team_); chunk < product_.weight.chunks();
         chunk += Storage::chunk_stride()) {
      Operand operand;
      fetch(operand);
      add_wave(item.batch_of(kShape, 0), operand, kDecodes || one_wave, totals[0]);
      if (!one_wave) add_wave(item.batch_of(kShape, 1), operand, !kDecodes, totals[kWaves - 1]);
    }
    if constexpr (kShape.teams > 1) add_teams(totals[0]);
    if constexpr (kShape.split) add_splits(totals[0]);
  }

  ISOBIT_DEVICE void add_splits(float (&totals)[kSums]) {
    if (team_ != 0) return;
    auto& splits = storage_.splits;
    if (blockIdx.x != 0) {
      ISOBIT_UNROLL
      for (int v = 0; v < kSums / 4; ++v) {
        platform::Vector whole;
        ISOBIT_UNROLL
        for (int k = 0; k < 4; ++k) whole.word[k] = numerics::whole_total(totals[4 * v + k]);
        platform::send(0, splits.totals[blockIdx.x - 1][v][threadIdx.x], whole, splits.gate);
      }
      return;
    }
    if (threadIdx.x == 0) {
      platform::arrive_and_expect(splits.gate, (gridDim.x - 1) * sizeof splits.totals[0]);
    }
    platform::await_sent(splits.gate, 0);
    ISOBIT_NO_UNROLL
    for (unsigned other = 0; other + 1 < gridDim.x; ++other) {
      ISOBIT_UNROLL
      for (int v = 0; v < kSums / 4; ++v) {
        const platform::Vector whole = splits.totals[other][v][threadIdx.x];
        ISOBIT_UNROLL
        for (int k = 0; k < 4; ++k) {
          totals[4 * v + k] += static_cast<float>(static_cast<int32_t>(whole.word[k]));
        }
      }
    }
  }

  // Each of the other teams in turn would cost a barrier, so they add at once.
  ISOBIT_DEVICE void add_teams(float (&totals)[kSums]) {
    const int thread = threadIdx.x % (128 * kShape.across);
    if (team_ != 0) {
      ISOBIT_UNROLL
      for (int i = 0; i < kSums; ++i) {
        platform::take_from(storage_.meeting[i][thread], numerics::whole_total(totals[i]));
      }
    }
    meet();
    if (team_ == 0) {
      ISOBIT_UNROLL
      for (int i = 0; i < kSums; ++i) {
        totals[i] += static_cast<float>(storage_.meeting[i][thread]);
        storage_.meeting[i][thread] = 0;
      }
    }
    meet();
  }

  const Product& product_;
  Storage& storage_;
  int team_;
  int place_;
  typename Storage::Rings& rings_;
  device::RingCursor<Storage::kXStages> x_;
  device::RingCursor<Storage::kWeightStages> weights_;
  int codes_;  // This lane's offsets in a record.
  int scales_;
  uint32_t meetings_ = 0;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
#endif
