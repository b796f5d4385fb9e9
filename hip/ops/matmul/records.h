// A lane's share of one tile's records: loading them in turn, and decoding them for a matrix unit.
#pragma once

#include <cstdint>

#include "device/tiles.h"
#include "ops/matmul/decoders.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

using device::lane_of;

static_assert(kTileOutputs == platform::kUnitRows);

template <class Unit, class Decoder>
class Records {
 public:
  static constexpr int kChunk = Decoder::kChunk;
  static constexpr int kSteps = kChunk / platform::kUnitDepth;
  static constexpr int kLaneInputs = kChunk / Unit::kParts;
  static constexpr int kRowStep = kTileOutputs / Unit::kRows;

  struct Fetched {
    platform::Words<kLaneInputs / 8> codes[Unit::kRows];
    uint32_t scale[Unit::kRows];
  };

  struct Weights {
    device::RowTile<Unit, kSteps> high;
    device::RowTile<Unit, kSteps> low;
    float scale[Unit::kRows];
  };

  ISOBIT_DEVICE void start_at(const uint8_t* record) { next_ = record + codes_offset(); }

  template <platform::Reuse kReuse>
  ISOBIT_DEVICE void fetch(Fetched& fetched) {
    constexpr int kScaleBytes = scale_bytes(Decoder::kCoding);
    const uint8_t* scales =
        next_ + (code_bytes(kChunk) + first_row() * kScaleBytes - codes_offset());
    ISOBIT_UNROLL
    for (int r = 0; r < Unit::kRows; ++r) {
      fetched.codes[r] =
          platform::load_words<kLaneInputs / 8, kReuse>(next_ + r * kRowStep * (kChunk / 2));
      fetched.scale[r] = Decoder::load_scale(scales + r * kRowStep * kScaleBytes);
    }
    next_ += Decoder::kRecordBytes;
  }

  template <class AnyDecoder>
  ISOBIT_DEVICE static Weights decode(const AnyDecoder& decoder, const Fetched& fetched) {
    Weights weights{};
    ISOBIT_UNROLL
    for (int r = 0; r < Unit::kRows; ++r) {
      weights.scale[r] = decoder.scale(fetched.scale[r]);
      ISOBIT_UNROLL
      for (int w = 0; w < kLaneInputs / 4; w += 2) {
        const EightWeights eight = decoder.decode(fetched.codes[r].word[w / 2], fetched.scale[r]);
        ISOBIT_UNROLL
        for (int i = 0; i < 2; ++i) {
          weights.high.word(r, w + i) = eight.high.word[i];
          weights.low.word(r, w + i) = eight.low.word[i];
        }
      }
    }
    return weights;
  }

 private:
  ISOBIT_DEVICE static uint32_t first_row() { return Unit::first_row(lane_of<Unit>()); }
  ISOBIT_DEVICE static uint32_t codes_offset() {
    return first_row() * (kChunk / 2) + Unit::part(lane_of<Unit>()) * (kLaneInputs / 2);
  }

  const uint8_t* next_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
