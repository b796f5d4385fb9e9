// The product on any GPU's matrix unit, straight from global memory.
//
// A block has one tile of outputs and `slots` rows of x. Four units make a team, with 16 outputs
// each. Teams take turns at the chunks, and add their totals as integers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "device/grid_product.h"
#include "ops/linear/decoders.h"
#include "ops/linear/schedule.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

template <TileShape kShape, bool kWide, Among kAmong>
struct TileKernel {
  static constexpr int kThreads = kShape.threads;
  static constexpr int kMinBlocks = 1;
  static constexpr int kSlots = kShape.slots;
  using Params = Product;
  using Total = std::conditional_t<kWide, int64_t, int32_t>;

  struct Shared {
    alignas(16) PairTable<8> table;
    Total totals[kSlots][kTileOutputs + 1];
  };

  template <class Unit>
  class Strip {
   public:
    static constexpr int kTeams = kThreads / Unit::kLanes / 4;

    ISOBIT_DEVICE Strip(const Product& product, const Item& item, Shared& shared)
        : product_(product), item_(item), shared_(shared) {
      each([&](int g, int r, int j) { totals_[g][r][j] = 0; });
    }

    ISOBIT_DEVICE void multiply() {
      const Weight& weight = product_.weight;
      const int products = !kWide ? 1 : weight.has_second_term() ? 3 : 2;
      for (int chunk = team(); chunk < weight.chunks(); chunk += kTeams) {
        const uint8_t* record = item_.first_record<kAmong>(product_, 0) +
                                int64_t{chunk} * weight.record_bytes<kAmong>();
        ISOBIT_NO_UNROLL
        for (int terms = 0; terms < products; ++terms) {
          Sums sums = {};
          sum_chunk(record + (terms == 2 ? code_bytes(Coding::kDense) : 0),
                    chunk + (terms == 1 ? weight.chunks() : 0), sums);
          add(sums, chunk, terms == 0);
        }
      }
    }

    ISOBIT_DEVICE void add_teams() const {
      for (int turn = 0; turn < kTeams; ++turn) {
        if (turn == team()) {
          each([&](int g, int r, int j) {
            Total& total = shared_.totals[column(g, j)][output_of_row(row(r))];
            total = (turn == 0 ? 0 : total) + totals_[g][r][j];
          });
        }
        __syncthreads();
      }
    }

   private:
    static constexpr int kGroups = kSlots / Unit::kColumns;
    using Sums = float[kGroups][Unit::kRows][Unit::kSums];

    ISOBIT_DEVICE static int lane() { return threadIdx.x % Unit::kLanes; }
    ISOBIT_DEVICE static int team() { return threadIdx.x / Unit::kLanes / 4; }
    ISOBIT_DEVICE static int row(int r) {
      return threadIdx.x / Unit::kLanes % 4 * 16 + Unit::first_row(lane()) + r * 16 / Unit::kRows;
    }
    ISOBIT_DEVICE static int column(int group, int j) {
      return group * Unit::kColumns + Unit::first_sum(lane()) + j * Unit::kSumStep;
    }

    template <class Body>
    ISOBIT_DEVICE static void each(const Body& body) {
      ISOBIT_UNROLL
      for (int i = 0; i < kGroups * Unit::kRows * Unit::kSums; ++i) {
        body(i / Unit::kSums / Unit::kRows, i / Unit::kSums % Unit::kRows, i % Unit::kSums);
      }
    }

    // Columns past the batch's end repeat its last slot.
    [[nodiscard]] ISOBIT_DEVICE int32_t slot_of(int index) const {
      return item_.batch.first_slot + (index < item_.batch.count ? index : item_.batch.count - 1);
    }

    ISOBIT_DEVICE static void load(const Slab& slab, int index, int quarter,
                                   uint32_t (&words)[kPairs]) {
      ISOBIT_UNROLL
      for (int p = 0; p < kPairs; ++p) words[p] = slab.word[p][index % kSlabRows][quarter];
    }

    ISOBIT_DEVICE void decode(const uint8_t* record, int quarter,
                              uint32_t (&words)[Unit::kRows][kPairs]) const {
      with_coding<kAmong>(product_.weight.coding, [&](auto coding) {
        constexpr Coding kCoding = decltype(coding)::value;
        ISOBIT_UNROLL
        for (int r = 0; r < Unit::kRows; ++r) {
          if constexpr (kCoding == Coding::kDense) {
            load(reinterpret_cast<const Slab*>(record)[row(r) / kSlabRows], row(r), quarter,
                 words[r]);
          } else {
            const int output = output_of_row(row(r));
            const Decoder<kCoding> decoder(
                record + word_offset(kCoding, output, quarter, 0),
                record + scale_offset(kCoding, output, quarter, product_.weight.block_shift),
                output % 2 == 1);
            ISOBIT_UNROLL
            for (int p = 0; p < kPairs; ++p) words[r][p] = decoder.values(p, shared_.table);
          }
        }
      });
    }

    ISOBIT_DEVICE void sum_chunk(const uint8_t* record, int x_chunk, Sums& sums) const {
      ISOBIT_NO_UNROLL
      for (int quarter = Unit::part(lane()); quarter < kQuarters; quarter += Unit::kParts) {
        uint32_t words[Unit::kRows][kPairs];
        decode(record, quarter, words);
        const device::GridProduct<Unit> rows(words);
        ISOBIT_UNROLL
        for (int g = 0; g < kGroups; ++g) {
          if (g > 0 && g * Unit::kColumns >= item_.batch.count) break;
          const int32_t slot = slot_of(g * Unit::kColumns + Unit::column(lane()));
          uint32_t x[kPairs];
          load(*product_.rounded.slab(x_chunk, slot), slot, quarter, x);
          rows.add_to(sums[g], x);
        }
      }
    }

    ISOBIT_DEVICE void add(const Sums& sums, int chunk, bool first_terms) {
      each([&](int g, int r, int j) {
        const float ratio = *product_.rounded.ratio(chunk, slot_of(column(g, j)));
        if constexpr (kWide) {
          const auto whole = static_cast<int32_t>(sums[g][r][j] * 0x1p48F);
          totals_[g][r][j] +=
              numerics::wide_term(first_terms ? whole : 0, first_terms ? 0 : whole, ratio);
        } else {
          totals_[g][r][j] += numerics::whole_total(
              numerics::add_chunk(sums[g][r][j], ratio, numerics::kWholeOrigin));
        }
      });
    }

    const Product& product_;
    const Item& item_;
    Shared& shared_;
    Total totals_[kGroups][Unit::kRows][Unit::kSums];
  };

  ISOBIT_DEVICE static void write(const Product& product, const Item& item, const Shared& shared) {
    const int32_t output = item.first_tile * kTileOutputs + threadIdx.x % kTileOutputs;
    if (output >= product.weight.outputs) return;
    const Column column = product.column(item.batch.matrix, output);
    for (int i = threadIdx.x / kTileOutputs; i < item.batch.count; i += kThreads / kTileOutputs) {
      const int32_t slot = item.batch.first_slot + i;
      product.output.write(product.row_of(slot), output, shared.totals[i][output % kTileOutputs],
                           product.rounded.units[slot], column);
    }
  }

  ISOBIT_DEVICE static void run(const Product& product, Shared& shared) {
    if (kAmong == Among::kCommon && product.weight.coding == Coding::kTable) {
      shared.table.fill(product.packed, threadIdx.x, kThreads);
    }
    const Schedule plan(kShape.as_ring(), product, product.batches(kShape.slots), gridDim.x);
    for (uint32_t index = blockIdx.x; index < plan.items(); index += gridDim.x) {
      const Item item = plan.item(product, index);
      __syncthreads();
      device::with_grid_unit<kShape.in_floats>([&](auto unit) {
        Strip<decltype(unit)> strip(product, item, shared);
        strip.multiply();
        strip.add_teams();
      });
      write(product, item, shared);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
