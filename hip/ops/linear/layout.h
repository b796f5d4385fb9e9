// Where things lie in a packed weight. Like rounded activations, it holds a chunk in the order that
// matrix units read it, so that a kernel copies whole runs of bytes.
#pragma once

#include <cstdint>

#include "formats/rounded.h"
#include "numerics/grid.h"
#include "numerics/indexing.h"
#include "ops/linear/codings.h"

namespace isobit::linear {

inline constexpr int32_t kMostOutputs = 1 << 24;
inline constexpr int32_t kMostExperts = 4096;

// A record holds one chunk of a tile of outputs. Its rows are in such an order that a lane of a
// matrix unit, which has two rows 8 apart, has neighbouring outputs.
inline constexpr int kTileOutputs = 64;
ISOBIT_HOST_DEVICE constexpr int row_of_output(int output) {
  return (output & 48) | (output & 1) << 3 | (output >> 1 & 7);
}
ISOBIT_HOST_DEVICE constexpr int output_of_row(int row) {
  return (row & 48) | (row & 7) << 1 | (row >> 3 & 1);
}

template <Among kAmong = Among::kAll>
ISOBIT_HOST_DEVICE constexpr int code_bytes(Coding coding) {
  return kTileOutputs * kChunk * code_bits<kAmong>(coding) / 8;
}

// Codes lie as [16 bytes of a quarter][row][quarter], or with gaps as [word][row][quarter]. After
// them, each pair of neighbouring outputs and each block has two f16 multipliers. Two zeros, two
// offsets on the grid or the multipliers of a second half may follow those.
template <Among kAmong = Among::kAll>
ISOBIT_HOST_DEVICE constexpr int scale_bytes(Coding coding) {
  if (is_ggml<kAmong>(coding)) return coding == Coding::kInt5 ? 4 : 8;
  if (coding == Coding::kDense) return 0;
  return coding == Coding::kZeroPoint ? 8 : 4;
}
template <Among kAmong = Among::kAll>
ISOBIT_HOST_DEVICE constexpr int record_bytes(Coding coding, int blocks) {
  return code_bytes<kAmong>(coding) + kTileOutputs / 2 * blocks * scale_bytes<kAmong>(coding);
}

ISOBIT_HOST_DEVICE constexpr int code_offset(int output, int quarter, int vector) {
  return 16 * ((vector * kTileOutputs + row_of_output(output)) * kQuarters + quarter);
}
ISOBIT_HOST_DEVICE constexpr int word_offset(Coding coding, int output, int quarter, int word) {
  if (has_gaps(coding)) return code_offset(output, quarter, word) / 4;
  return code_offset(output, quarter, word / 4) + word % 4 * 4;
}
// Of the scales of this output and its neighbour.
ISOBIT_HOST_DEVICE constexpr int scale_offset(Coding coding, int output, int quarter,
                                              int block_shift) {
  return code_bytes(coding) +
         ((output / 2 * kQuarters + quarter) >> block_shift) * scale_bytes(coding);
}

// Only a block whose entries are all zero can reach the limit.
ISOBIT_HOST_DEVICE uint16_t rounded_multiplier(float exact) {
  using namespace numerics;
  return magnitude_bits(exact) < bits_of(4096) ? F16::round(exact) : 0;
}

// The start of a packed weight. Then come the input that each packed column stands for, if they can
// be out of order; each output's step; and the records, tile by tile.
struct alignas(16) Header {
  uint16_t entries[kLineBytes / 2];  // Zeros follow the first 16.
};

// A checked weight. Experts follow each other, each with whole tiles.
struct Weight {
  Coding coding;
  int32_t block_shift;  // A block has 2^block_shift quarters.
  int32_t terms;        // Of an activation: 2 at high precision.
  int32_t matrices;
  int32_t outputs;
  int32_t inputs;
  bool reordered;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t chunks() const { return ceil_div(inputs, kChunk); }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t tiles() const { return ceil_div(outputs, kTileOutputs); }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t all_tiles() const { return int64_t{matrices} * tiles(); }
  [[nodiscard]] ISOBIT_HOST_DEVICE int blocks() const { return kQuarters >> block_shift; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has_second_term() const {
    return terms == 2 && coding == Coding::kDense;
  }
  template <Among kAmong = Among::kAll>
  [[nodiscard]] ISOBIT_HOST_DEVICE int record_bytes() const {
    return linear::record_bytes<kAmong>(coding, blocks()) * (has_second_term() ? 2 : 1);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE const int32_t* order(const uint8_t* packed) const {
    return reordered ? reinterpret_cast<const int32_t*>(packed + sizeof(Header)) : nullptr;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t steps_offset(int64_t tile) const {
    return kLineBytes + (reordered ? 4 * kChunk * chunks() : 0) + 4 * kTileOutputs * tile;
  }
  template <Among kAmong = Among::kAll>
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t record_offset(int64_t tile, int chunk) const {
    return steps_offset(all_tiles()) + (tile * chunks() + chunk) * record_bytes<kAmong>();
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t packed_bytes() const {
    return record_offset(all_tiles(), 0);
  }
};

}  // namespace isobit::linear
