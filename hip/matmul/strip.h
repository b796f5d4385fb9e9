// The core of every product. A matrix unit owns a strip of kTiles x 16 outputs by kSlots rows of x,
// and goes along K a chunk at a time. A chunk's integer sums are exact, so only the order of the
// chunks must be kept.
#pragma once

#include <cstdint>

#include "matmul/decoders.h"
#include "matmul/work.h"
#include "platform/matrix.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

static_assert(kTileOutputs == platform::kUnitRows);

template <class Unit, class Decoder, int kTiles, int kSlots, platform::Reuse kReuse>
class Strip {
  static constexpr int kChunk = Decoder::kChunk;
  static constexpr int kSteps = kChunk / platform::kUnitDepth;
  static constexpr int kLaneInputs = kChunk / Unit::kParts;
  static constexpr int kRowStep = kTileOutputs / Unit::kRows;

 public:
  static constexpr int kGroups = ceil_div(kSlots, Unit::kColumns);  // Of a unit's width of slots.

  ISOBIT_DEVICE Strip(const Work& work, const uint8_t* matrix, uint32_t first_tile, uint32_t chunk)
      : decoder_(work.product.weight, matrix) {
    const uint32_t row = Unit::first_row(lane());
    const uint32_t codes = row * (kChunk / 2) + Unit::part(lane()) * (kLaneInputs / 2);
    to_scales_ = code_bytes(kChunk) + row * scale_bytes(Decoder::kCoding) - codes;
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      next_[t] =
          matrix + work.tile_offset(first_tile + t) + (chunk * Decoder::kRecordBytes + codes);
    }
    fetch();
  }

  // Where a lane finds one group's values and scales.
  struct Place {
    const uint8_t* values;
    const uint8_t* scales;
  };

  // In a panel's slab, for the group that starts at its slot `first`. Slots from `end` on repeat
  // the one before, which saves reading what nobody wrote.
  ISOBIT_DEVICE static Place place(const uint8_t* slab, uint32_t first,
                                   uint32_t end = kPanelSlots) {
    const uint32_t slot = first + Unit::column(lane());
    return {slab + ((slot < end ? slot : end - 1) * kChunk + Unit::part(lane()) * kLaneInputs),
            slab + (kLimbs * plane_bytes(kChunk) +
                    (first + Unit::first_sum(lane())) % kPanelSlots * 4)};
  }

  // `meanwhile` runs once the next chunk's weights have been asked for, and place_of(group) after.
  template <class Meanwhile, class PlaceOf>
  ISOBIT_DEVICE void add_chunk(const Meanwhile& meanwhile, const PlaceOf& place_of) {
    Weights weights[kTiles];
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) weights[t] = decode(fetched_[t]);
    fetch();
    meanwhile();
    ISOBIT_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      const Values values = load_values(place_of(g));
      ISOBIT_UNROLL
      for (int t = 0; t < kTiles; ++t) accumulate(sums_[t][g], weights[t], values);
    }
  }

  // Calls take(slot, output, sum) for each of this lane's sums, and starts them again from zero.
  template <class Take>
  ISOBIT_DEVICE void hand_over(const Take& take) {
    ISOBIT_UNROLL
    for (int i = 0; i < kTiles * kGroups * Unit::kRows * Unit::kSums; ++i) {
      const int s = i % Unit::kSums;
      const int r = i / Unit::kSums % Unit::kRows;
      const int g = i / (Unit::kSums * Unit::kRows) % kGroups;
      const int t = i / (Unit::kSums * Unit::kRows * kGroups);
      const int slot = g * Unit::kColumns + Unit::first_sum(lane()) + s * Unit::kSumStep;
      if (kSlots % Unit::kColumns == 0 || slot < kSlots) {
        take(slot, t * kTileOutputs + Unit::first_row(lane()) + r * kRowStep, sums_[t][g][r][s]);
      }
      sums_[t][g][r][s] = 0;
    }
  }

 private:
  struct Fetched {
    platform::Words<kLaneInputs / 8> codes[Unit::kRows];
    uint32_t scale[Unit::kRows];
  };

  struct Weights {
    typename Unit::RowWords high[kSteps];
    typename Unit::RowWords low[kSteps];
    float scale[Unit::kRows];
  };

  struct Values {
    typename Unit::ColumnWords limb[kLimbs][kSteps];  // The lowest first.
    float scale[Unit::kSums];
  };

  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % Unit::kLanes); }

  ISOBIT_DEVICE void fetch() {
    ISOBIT_UNROLL
    for (int t = 0; t < kTiles; ++t) {
      ISOBIT_UNROLL
      for (int r = 0; r < Unit::kRows; ++r) {
        fetched_[t].codes[r] =
            platform::load_words<kLaneInputs / 8, kReuse>(next_[t] + r * kRowStep * (kChunk / 2));
        fetched_[t].scale[r] = Decoder::load_scale(next_[t] + to_scales_ +
                                                   r * kRowStep * scale_bytes(Decoder::kCoding));
      }
      next_[t] += Decoder::kRecordBytes;
    }
  }

  [[nodiscard]] ISOBIT_DEVICE Weights decode(const Fetched& fetched) const {
    Weights weights{};
    ISOBIT_UNROLL
    for (int r = 0; r < Unit::kRows; ++r) {
      weights.scale[r] = decoder_.scale(fetched.scale[r]);
      ISOBIT_UNROLL
      for (int w = 0; w < kLaneInputs / 4; w += 2) {
        const uint32_t codes = fetched.codes[r].word[w / 2];
        const auto put = [&](typename Unit::RowWords* steps, const platform::Words<2>& bytes) {
          steps[w / Unit::kWords][r][w % Unit::kWords] = bytes.word[0];
          steps[w / Unit::kWords][r][w % Unit::kWords + 1] = bytes.word[1];
        };
        put(weights.high, decoder_.high_bytes(codes, fetched.scale[r]));
        if constexpr (Decoder::kHasLowByte) put(weights.low, decoder_.low_bytes(codes));
      }
    }
    return weights;
  }

  ISOBIT_DEVICE static Values load_values(const Place& at) {
    Values values;
    ISOBIT_UNROLL
    for (int limb = 0; limb < kLimbs; ++limb) {
      const auto words =
          platform::load_words<kLaneInputs / 4>(at.values + limb * plane_bytes(kChunk));
      ISOBIT_UNROLL
      for (int w = 0; w < kLaneInputs / 4; ++w) {
        values.limb[limb][w / Unit::kWords][w % Unit::kWords] = words.word[w];
      }
    }
    constexpr int kTogether = Unit::kSumStep == 1 ? Unit::kSums : 1;
    ISOBIT_UNROLL
    for (int s = 0; s < Unit::kSums; s += kTogether) {
      const auto words = platform::load_words<kTogether>(at.scales + s * Unit::kSumStep * 4);
      ISOBIT_UNROLL
      for (int i = 0; i < kTogether; ++i) values.scale[s + i] = numerics::float_of(words.word[i]);
    }
    return values;
  }

  // by_weight[i] sums the byte products that count 2^(8 + 8 i). The one that counts 1 is left out.
  ISOBIT_DEVICE static void accumulate(float (&sums)[Unit::kRows][Unit::kSums],
                                       const Weights& weights, const Values& values) {
    typename Unit::Sums by_weight[kLimbs];
    ISOBIT_UNROLL
    for (int i = 0; i < kLimbs * Unit::kRows * Unit::kSums; ++i) {
      const int limb = i / (Unit::kRows * Unit::kSums);
      by_weight[limb][i / Unit::kSums % Unit::kRows][i % Unit::kSums] = limb == 0 ? 128 : 0;
    }
    ISOBIT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      ISOBIT_UNROLL
      for (int limb = 0; limb < kLimbs; ++limb) {
        Unit::multiply(by_weight[limb], weights.high[step], values.limb[limb][step]);
      }
      if constexpr (Decoder::kHasLowByte) {
        Unit::multiply(by_weight[0], weights.low[step], values.limb[1][step]);
        Unit::multiply(by_weight[1], weights.low[step], values.limb[2][step]);
      }
    }
    ISOBIT_UNROLL
    for (int r = 0; r < Unit::kRows; ++r) {
      ISOBIT_UNROLL
      for (int s = 0; s < Unit::kSums; ++s) {
        const int32_t whole =
            by_weight[2][r][s] * 256 + by_weight[1][r][s] + (by_weight[0][r][s] >> 8);
        sums[r][s] = __builtin_fmaf(static_cast<float>(whole) * values.scale[s], weights.scale[r],
                                    sums[r][s]);
      }
    }
  }

  Decoder decoder_;
  const uint8_t* next_[kTiles];
  Fetched fetched_[kTiles];
  uint32_t to_scales_;
  float sums_[kTiles][kGroups][Unit::kRows][Unit::kSums]{};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
