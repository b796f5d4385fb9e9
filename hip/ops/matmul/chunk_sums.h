// One chunk of a tile's weights against a group of rows of x: the exact integer sums, and the step
// that adds them to the f32 sums.
//
// With w = (high, low) and x = (x2, x1, x0) in bytes, the products fall in three classes:
//   top = high x2        middle = high x1 + low x2        bottom = high x0 + low x1
#pragma once

#include <cstdint>

#include "ops/matmul/records.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

// What `bottom` starts from, so that the shift below rounds it.
inline constexpr int32_t kHalf = 128;

ISOBIT_DEVICE void add_chunk_sum(float& sum, int32_t top, int32_t middle, int32_t bottom,
                                 float x_scale, float weight_scale) {
  const int32_t whole = top * 256 + middle + (bottom >> 8);
  sum = __builtin_fmaf(static_cast<float>(whole) * x_scale, weight_scale, sum);
}

// Where a lane finds a group's lowest plane, and its scales.
struct Place {
  const uint8_t* values;
  const uint8_t* scales;
};

// Each of a unit's columns is a row of x or, if kPaired, one of two bytes of a row. Pairs halve the
// rows, and take three matrix instructions in place of five.
template <class Unit, class Decoder, bool kPaired, int kPlaneBytes, bool kScalesAligned = true>
class Group {
  using Tile = Records<Unit, Decoder>;
  static constexpr int kOperands = kPaired ? 2 : kLimbs;
  static constexpr int kEach = kPaired ? 2 : 1;  // Columns for a row of x.

 public:
  static constexpr int kSlots = Unit::kColumns / kEach;
  static constexpr int kSums = Unit::kSums / kEach;
  using Sums = float[Unit::kRows][kSums];

  // The two columns of a pair are those of neighbouring sums in a lane.
  ISOBIT_DEVICE static uint32_t slot_of(uint32_t column) {
    return column / (kEach * Unit::kSumStep) * Unit::kSumStep + column % Unit::kSumStep;
  }
  ISOBIT_DEVICE static uint32_t value_slot() { return slot_of(Unit::column(lane_of<Unit>())); }
  ISOBIT_DEVICE static uint32_t sum_slot(int s = 0) {
    return slot_of(Unit::first_sum(lane_of<Unit>())) + s * Unit::kSumStep;
  }
  // From the start of that slot's lowest plane.
  ISOBIT_DEVICE static uint32_t value_offset() {
    const int plane = Unit::column(lane_of<Unit>()) / Unit::kSumStep % kEach;
    return plane * kPlaneBytes + Unit::part(lane_of<Unit>()) * Tile::kLaneInputs;
  }

  ISOBIT_DEVICE explicit Group(const Place& at) {
    ISOBIT_UNROLL
    for (int i = 0; i < kOperands; ++i) operand_[i].load(at.values + i * kPlaneBytes);
    constexpr int kTogether = kScalesAligned && Unit::kSumStep == 1 ? kSums : 1;
    ISOBIT_UNROLL
    for (int s = 0; s < kSums; s += kTogether) {
      const auto words = platform::load_words<kTogether>(at.scales + s * Unit::kSumStep * 4);
      ISOBIT_UNROLL
      for (int i = 0; i < kTogether; ++i) scale_[s + i] = numerics::float_of(words.word[i]);
    }
  }

  // Operand i is byte i of x or, in pairs, bytes i and i + 1. So classes[i] holds class i, counted
  // from the bottom, or classes i and i + 1.
  ISOBIT_DEVICE void add_to(Sums& sums, const typename Tile::Weights& weights) const {
    typename Unit::Sums classes[kOperands]{};
    for_each_index([&](int r, int s) { classes[0][r][kEach * s] = kHalf; });
    ISOBIT_UNROLL
    for (int step = 0; step < Tile::kSteps; ++step) {
      ISOBIT_UNROLL
      for (int i = 0; i < kOperands; ++i) {
        Unit::multiply(classes[i], weights.high.steps[step], operand_[i].steps[step]);
      }
      ISOBIT_UNROLL
      for (int i = 1; i < (Decoder::kHasLowByte ? kOperands : 0); ++i) {
        Unit::multiply(classes[i - 1], weights.low.steps[step], operand_[i].steps[step]);
      }
    }
    for_each_index([&](int r, int s) {
      const int last = kEach * s + kEach - 1;
      add_chunk_sum(sums[r][s], classes[kOperands - 1][r][last], classes[kOperands - 2][r][last],
                    classes[0][r][kEach * s], scale_[s], weights.scale[r]);
    });
  }

  // Calls take(slot, output, sum) for each of this lane's sums.
  template <class Take>
  ISOBIT_DEVICE static void for_each_sum(Sums& sums, const Take& take) {
    for_each_index([&](int r, int s) {
      take(sum_slot(s), Unit::first_row(lane_of<Unit>()) + r * Tile::kRowStep, sums[r][s]);
    });
  }

  // Likewise for a strip of tiles and groups.
  template <int kTiles, int kGroups, class Take>
  ISOBIT_DEVICE static void for_each_sum(Sums (&sums)[kTiles][kGroups], const Take& take) {
    ISOBIT_UNROLL
    for (int i = 0; i < kTiles * kGroups; ++i) {
      for_each_sum(sums[i / kGroups][i % kGroups], [&](uint32_t slot, int output, float& sum) {
        take(i % kGroups * kSlots + slot, i / kGroups * kTileOutputs + output, sum);
      });
    }
  }

  template <class Body>
  ISOBIT_DEVICE static void for_each_index(const Body& body) {
    ISOBIT_UNROLL
    for (int i = 0; i < Unit::kRows * kSums; ++i) body(i / kSums, i % kSums);
  }

 private:
  device::ColumnTile<Unit, Tile::kSteps> operand_[kOperands];
  float scale_[kSums];
};

// For a batch of kSlots rows whose values are in slabs.
template <class Unit, class Decoder, int kSlots>
using SlabGroup = Group<Unit, Decoder, 2 * kSlots <= Unit::kColumns, plane_bytes(Decoder::kChunk)>;

// For the group that starts at slot `first` of the slab. Slots from `end` on repeat the one before,
// which saves reading what nobody wrote.
template <class Rows, int kChunk>
ISOBIT_DEVICE Place place_in_slab(const uint8_t* slab, uint32_t first, uint32_t end) {
  const uint32_t slot = first + Rows::value_slot();
  return {slab + ((slot < end ? slot : end - 1) * kChunk + Rows::value_offset()),
          slab + (kLimbs * plane_bytes(kChunk) + (first + Rows::sum_slot()) % kPanelSlots * 4)};
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
