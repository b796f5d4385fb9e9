// Writes the totals of a lane of a wide matrix unit: two neighbouring outputs, for two rows of x
// out of every eight. It loads what it needs when it is made, which can be well before the totals
// come.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "ops/linear/problems.h"
#include "platform/memory.h"
#include "platform/staging.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

template <int kSlots>
class Epilogue {
 public:
  using Totals = float[kSlots / 2];

  // `first` is an even output, which may lie in a tile's padding.
  ISOBIT_DEVICE Epilogue(const Product& product, const Batch& batch, int32_t first)
      : product_(product),
        batch_(batch),
        first_(first),
        lane_slot_(2 * (threadIdx.x % kQuarters)),
        columns_{product.column(batch.matrix, first), product.column(batch.matrix, first + 1)} {
    // Slabs past the end take the last one again, which needs no branch.
    const uint32_t first_slot = batch.first_slot + lane_slot_;
    const uint32_t last = batch.count > 0 ? (batch.count - 1) / kSlabRows * kSlabRows : 0;
    const auto slot_of = [&](uint32_t slab) {
      return first_slot + (kSlabRows * slab < last ? kSlabRows * slab : last);
    };
    ISOBIT_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) {
      units_[slab] = platform::load_words<2>(product.rounded.units + slot_of(slab));
      rows_[slab] = {{slot_of(slab), slot_of(slab) + 1}};
    }
    if (!product.is_grouped()) return;
    ISOBIT_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) {
      rows_[slab] = platform::load_words<2>(product.rounded.row_of_slot + slot_of(slab));
    }
  }

  // It spends the totals.
  ISOBIT_DEVICE void write(Totals& totals) const {
    if (product_.output.paired && first_ + 1 < product_.weight.outputs) {
      write_pairs(totals);
    } else {
      write_singly(totals);
    }
  }

 private:
  static constexpr int kSlabs = kSlots / kSlabRows;

  ISOBIT_DEVICE void write_pairs(const Totals& totals) const {
    const Output& output = product_.output;
    auto* const start = reinterpret_cast<uint8_t*>(output.place<uint16_t>(0, first_));
    const auto row_bytes = static_cast<uint32_t>(2 * output.stride);
    const int left = batch_.count - lane_slot_;
    ISOBIT_UNROLL
    for (int r = 0; r < 2 * kSlabs; ++r) {
      const float unit = numerics::float_of(units_[r / 2].word[r % 2]);
      const float* sums = totals + r / 2 * 4 + r % 2;
      const float low = finished(sums[0] - numerics::kWholeOrigin, unit, columns_[0]);
      const float high = finished(sums[2] - numerics::kWholeOrigin, unit, columns_[1]);
      const uint32_t pair = output.dtype == ISOBIT_F16
                                ? device::round_pair_to<numerics::F16>(low, high)
                                : device::round_pair_to<numerics::BF16>(low, high);
      platform::store_if(r / 2 * kSlabRows + r % 2 < left,
                         start + uint64_t{rows_[r / 2].word[r % 2]} * row_bytes, pair);
    }
  }

  // Registers cannot be indexed, so the totals move down as the loop goes. Unrolled, it would be
  // most of the kernel's code.
  ISOBIT_DEVICE void write_singly(Totals& totals) const {
    ISOBIT_NO_UNROLL
    for (int first = lane_slot_; first < batch_.count; first += kSlabRows) {
      ISOBIT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int32_t slot = batch_.first_slot + first + i % 2;
        if (first + i % 2 < batch_.count && first_ + i / 2 < product_.weight.outputs) {
          product_.output.write(product_.row_of(slot), first_ + i / 2,
                                numerics::whole_total(totals[i]), product_.rounded.units[slot],
                                columns_[i / 2]);
        }
      }
      ISOBIT_UNROLL
      for (int i = 4; i < kSlots / 2; ++i) totals[i - 4] = totals[i];
    }
  }

  const Product& product_;
  Batch batch_;
  int32_t first_;
  int lane_slot_;
  Column columns_[2];
  platform::Words<2> units_[kSlabs];
  platform::Words<2> rows_[kSlabs];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
