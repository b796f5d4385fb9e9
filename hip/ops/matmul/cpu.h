// What lut_matmul's vector code is given: rounded rows of x, and a tile of outputs to sum for them.
#pragma once

#include <array>
#include <cstdint>

#include "ops/matmul/operators.h"

namespace isobit::matmul {

// A rounded value is 256 upper + lowest. Each eight are in the order that place_of gives.
template <int kChunk>
struct RoundedChunk {
  std::array<int16_t, kChunk> upper;
  std::array<int8_t, kChunk> lowest;
  float scale;
};

// The inputs of nibbles j and j + 4 of a word are neighbours, as those two are decoded together.
constexpr int place_of(Coding coding, int column) {
  const int nibble = nibble_of(coding, column);
  return column / 8 * 8 + nibble % 4 * 2 + nibble / 4;
}

template <int kChunk>
RoundedChunk<kChunk>& rounded(const Product& product, int64_t row, int chunk) {
  static_assert(kPanelSlots * sizeof(RoundedChunk<kChunk>) == slab_bytes(kChunk));
  return reinterpret_cast<RoundedChunk<kChunk>*>(
      product.slabs)[row * product.weight.chunks + chunk];
}

using TileFloats = std::array<float, kTileOutputs>;
using SegmentSums = std::array<TileFloats, kSegments>;

}  // namespace isobit::matmul
