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
        codes_(platform::opaque(code_offset(2 * output_pair(), quarter(), 0))),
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
      const Epilogue<kShape.slots> first = epilogue(item, 0);
      const Epilogue<kShape.slots> last = epilogue(item, kWaves - 1);
      add_chunks(item, totals);
      if (writes(item, 0)) first.write(totals[0]);
      if (kWaves == 2 && writes(item, 1)) last.write(totals[kWaves - 1]);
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
  // Two groups cannot cover for each other's waits, so those come while the unit works too.
  static constexpr bool kWaitsAhead = kLoadsEarly && kShape.slots == 128;
  static_assert(kCoding != Coding::kDense || !kShape.deep);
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

  template <class Body>
  ISOBIT_DEVICE static void each(Totals& totals, const Body& body) {
    ISOBIT_UNROLL
    for (int i = 0; i < kWaves * kSums; ++i) {
      body(totals[i / kSums][i % kSums], i / kSums, i % kSums);
    }
  }

  [[nodiscard]] ISOBIT_DEVICE int tile_of(int wave) const {
    return (kShape.deep ? 0 : wave * kShape.across) + place_;
  }

  [[nodiscard]] ISOBIT_DEVICE bool writes(const Item& item, int wave) const {
    return team_ == 0 && wave < item.waves(kShape) && tile_of(wave) < item.tiles;
  }

  [[nodiscard]] ISOBIT_DEVICE Epilogue<kShape.slots> epilogue(const Item& item, int wave) const {
    const int tile = item.first_tile + item.clamped(tile_of(wave));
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
        const Decoder<kCoding> decoder(record + codes_ + code_offset(row, 0, 0), record + scales_,
                                       row == 1);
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

  ISOBIT_DEVICE void add_chunk(const Item& item, Operand& operand, Ratios& ratios, int wave,
                               bool last_wave, bool last_chunk, float (&totals)[kSums]) {
    const bool new_weights = wave == 0 || !kShape.deep;
    const bool new_rows = wave == 0 || kShape.deep;
    const bool spends_rows = last_wave || kShape.deep;
    if (!kWaitsAhead && new_weights) fetch(operand);
    if (!kWaitsAhead && new_rows) x_.await_filled();
    const int weight_stage = operand.stage;
    const int x_stage = x_.stage();
    typename Unit::Sums sums;
    Unit unit(sums, &rings_.x[x_stage], item.batch_of(kShape, wave).count);
    if constexpr (kCoding == Coding::kDense) {
      unit.start_in_memory(rings_.weights[weight_stage].bytes);
    } else {
      unit.start(operand.rows);
    }
    if (spends_rows) x_.advance();
    if (kWaitsAhead && !(last_wave && last_chunk)) fetch(operand);
    if (kLoadsEarly && new_rows) load(ratios, x_stage);
    if (kWaitsAhead && last_wave && !last_chunk) x_.await_filled();
    unit.wait();
    if (new_weights) arrive(rings_.weight_gates.drained[weight_stage]);
    if constexpr (kCoding != Coding::kDense) Unit::settle(operand.rows);
    if constexpr (!kLoadsEarly) load(ratios, x_stage);
    if (kLoadsEarly && spends_rows) arrive(rings_.x_gates.drained[x_stage]);
    ISOBIT_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const float ratio = numerics::float_of(ratios.of_slab[i / 4].word[i % 2]);
      totals[i] = numerics::add_chunk(sums[i], ratio, totals[i]);
    }
    if (!kLoadsEarly && spends_rows) arrive(rings_.x_gates.drained[x_stage]);
  }

  ISOBIT_DEVICE void add_chunks(const Item& item, Totals& totals) {
    each(totals, [](float& total, int, int) { total = numerics::kWholeOrigin; });
    const int chunks = product_.weight.chunks();
    const bool one_wave = item.waves(kShape) == 1;
    Operand operand;
    if (kWaitsAhead && team_ < chunks) {
      fetch(operand);
      x_.await_filled();
    }
    for (int chunk = team_; chunk < chunks; chunk += kShape.teams) {
      const bool last = chunk + kShape.teams >= chunks;
      Ratios ratios;
      add_chunk(item, operand, ratios, 0, one_wave, last, totals[0]);
      if (!one_wave) add_chunk(item, operand, ratios, 1, true, last, totals[kWaves - 1]);
    }
    if constexpr (kShape.teams > 1) add_teams(totals);
  }

  // Each of the other teams in turn would cost a barrier, so they add at once.
  ISOBIT_DEVICE void add_teams(Totals& totals) {
    const int thread = threadIdx.x % (128 * kShape.across);
    if (team_ != 0) {
      each(totals, [&](float total, int wave, int i) {
        platform::take_from(storage_.meeting[wave][i][thread], numerics::whole_total(total));
      });
    }
    meet();
    if (team_ == 0) {
      each(totals, [&](float& total, int wave, int i) {
        total += static_cast<float>(storage_.meeting[wave][i][thread]);
        storage_.meeting[wave][i][thread] = 0;
      });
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
