// The fast kernels. A thread owns a tile of a few rows by a few columns, and neighbouring threads
// own neighbouring tiles across N, the axis along which every input is contiguous. Elements are
// independent, so no order matters beyond one multiply and one final rounding.
#pragma once

#include <cstdint>
#include <type_traits>

#include "device/vectors.h"
#include "ops/gptq/tiles.h"
#include "ops/gptq/variants.h"
#include "platform/memory.h"
#include "runtime/launch.h"

namespace isobit::gptq {
inline namespace ISOBIT_TARGET {

// A block of the weight whose bounds are multiples of kTile.
struct AlignedBlock {
  AlignedWeight weight;
  uint32_t first_row;
  uint32_t row_count;
  uint32_t first_column;
  uint32_t column_count;
  platform::Vector* out;
  uint32_t ahead_x;  // From each block of threads to the later one that it prefetches for.
  uint32_t ahead_y;
};

// Which tile each thread owns. Rows and columns count from the corner of the AlignedBlock.
template <class Tiles, int kVariant, int kRows, int kColumns>
struct TileGrid {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kAcross = kVariants[kVariant].across;
  static constexpr int kDown = kThreads / kAcross;
  static constexpr int kStack = kVariants[kVariant].stack;
  static constexpr int kElementsPerBlock = kThreads * kRows * kColumns;
  using Tile = typename Tiles::template Tile<kRows, kColumns>;
  static constexpr bool kWritesWeights = true;
  using Params = AlignedBlock;

  struct Place {
    uint32_t row;
    uint32_t column;
  };

  static platform::Grid grid(const AlignedBlock& block) {
    const int64_t across = ceil_div(block.column_count, kAcross * kColumns);
    const int64_t down = ceil_div(block.row_count, kDown * kRows);
    if constexpr (kStack == kWholeStrip) {
      return {down, across};
    } else {
      return {across * kStack, ceil_div(down, kStack)};
    }
  }

  ISOBIT_DEVICE static Place corner_of(uint32_t x, uint32_t y) {
    if constexpr (kStack == kWholeStrip) {
      return {x * (kDown * kRows), y * (kAcross * kColumns)};
    } else {
      return {(y * kStack + x % kStack) * (kDown * kRows), x / kStack * (kAcross * kColumns)};
    }
  }

  // This thread's tile, were it in block (x, y) of the grid.
  ISOBIT_DEVICE static Place tile_of(uint32_t x, uint32_t y) {
    const Place corner = corner_of(x, y);
    return {corner.row + threadIdx.x / kAcross * kRows,
            corner.column + threadIdx.x % kAcross * kColumns};
  }

  ISOBIT_DEVICE static bool is_inside(const AlignedBlock& block, Place place) {
    return place.row < block.row_count && place.column < block.column_count;
  }

  // A later block then finds its codes in the cache, and does not wait behind the stores.
  ISOBIT_DEVICE static void prefetch_ahead(const AlignedBlock& block) {
    const uint32_t x = blockIdx.x + block.ahead_x;
    const uint32_t y = blockIdx.y + block.ahead_y;
    const bool wraps = x >= gridDim.x;
    const Place later = tile_of(wraps ? x - gridDim.x : x, wraps ? y + 1 : y);
    if (!is_inside(block, later)) return;
    Tile::Codes::prefetch(block.weight, block.first_row + later.row,
                          block.first_column + later.column);
  }

  ISOBIT_DEVICE static Tile load_tile(const AlignedBlock& block, Place place) {
    return {block.weight, block.first_row + place.row, block.first_column + place.column};
  }
};

// For [K, N], each row of a tile is one 16-byte store.
template <class Tiles, class Out, int kVariant, int kRows = kVariants[kVariant].rows,
          int kColumns = device::kPerVector<Out>>
struct PlainKernel : TileGrid<Tiles, kVariant, kRows, kColumns> {
  using Grid = TileGrid<Tiles, kVariant, kRows, kColumns>;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const AlignedBlock& block, Shared& /*shared*/) {
    Grid::prefetch_ahead(block);
    const auto place = Grid::tile_of(blockIdx.x, blockIdx.y);
    if (!Grid::is_inside(block, place)) return;
    const auto tile = Grid::load_tile(block, place);
    const uint32_t width = block.column_count / kColumns;
    platform::Vector* out = block.out + place.column / kColumns + uint64_t{place.row} * width;
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r, out += width) {
      float values[kColumns];
      ISOBIT_UNROLL
      for (int c = 0; c < kColumns; ++c) values[c] = tile.at(block.weight, r, c);
      platform::store_vector<platform::Reuse::kNone>(out, device::round_to_vector<Out>(values));
    }
  }
};

// For [N, K], each column of a tile is a piece of a line of the output. The block gathers its
// pieces in shared memory, and then neighbouring threads store neighbouring vectors of a line.
// An f32 tile has half the elements, so that it needs no more of that memory.
template <class Tiles, class Out, int kVariant, bool kWide = std::is_same_v<Out, numerics::F32>,
          int kRows = kWide ? 4 : kVariants[kVariant].rows,
          int kColumns = kWide ? 4 : kVariants[kVariant].columns>
struct TransposingKernel : TileGrid<Tiles, kVariant, kRows, kColumns> {
  using Grid = TileGrid<Tiles, kVariant, kRows, kColumns>;
  static constexpr int kRun = device::kPerVector<Out>;
  static constexpr int kPiecesPerVector = kRun / kRows;
  static constexpr int kLines = Grid::kAcross * kColumns;
  static constexpr int kLineVectors = Grid::kDown / kPiecesPerVector;
  static_assert(kLineVectors % 8 == 0);
  using Piece = Words<4 / kPiecesPerVector>;

  struct alignas(16) Shared {
    Piece pieces[kLines][kLineVectors][kPiecesPerVector];
  };

  // Eight neighbouring tiles put the same vector of their lines in different banks.
  ISOBIT_DEVICE static uint32_t slot(uint32_t line, uint32_t vector) {
    return vector ^ (line / kColumns % 8);
  }

  ISOBIT_DEVICE static void stage_tile(const AlignedBlock& block, Shared& shared) {
    const auto place = Grid::tile_of(blockIdx.x, blockIdx.y);
    if (!Grid::is_inside(block, place)) return;
    const auto tile = Grid::load_tile(block, place);
    const uint32_t first_line = threadIdx.x % Grid::kAcross * kColumns;
    const uint32_t position = threadIdx.x / Grid::kAcross;
    const uint32_t vector = slot(first_line, position / kPiecesPerVector);
    ISOBIT_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      Piece piece;
      ISOBIT_UNROLL
      for (int r = 0; r < kRows; r += kWide ? 1 : 2) {
        const float value = tile.at(block.weight, r, c);
        if constexpr (kWide) {
          piece.word[r] = device::round_to<Out>(value);
        } else {
          piece.word[r / 2] = device::round_pair_to<Out>(value, tile.at(block.weight, r + 1, c));
        }
      }
      shared.pieces[first_line + c][vector][position % kPiecesPerVector] = piece;
    }
  }

  ISOBIT_DEVICE static void store_lines(const AlignedBlock& block, const Shared& shared) {
    constexpr int kLinesEach = kLines * kLineVectors / Grid::kThreads;
    static_assert(kColumns % kLinesEach == 0, "a thread's lines must share a slot and a tile");
    const uint32_t first_line = threadIdx.x / kLineVectors * kLinesEach;
    const uint32_t vector = threadIdx.x % kLineVectors;
    const auto corner = Grid::corner_of(blockIdx.x, blockIdx.y);
    const uint32_t row = corner.row + vector * kRun;
    const uint32_t column = corner.column + first_line;
    if (!Grid::is_inside(block, {row, column})) return;
    const uint32_t width = block.row_count / kRun;
    platform::Vector* out = block.out + row / kRun + uint64_t{column} * width;
    ISOBIT_UNROLL
    for (int i = 0; i < kLinesEach; ++i, out += width) {
      const void* staged = shared.pieces[first_line + i][slot(first_line, vector)];
      platform::store_vector<platform::Reuse::kNone>(
          out, platform::load_aligned<platform::Vector>(staged));
    }
  }

  ISOBIT_DEVICE static void run(const AlignedBlock& block, Shared& shared) {
    Grid::prefetch_ahead(block);
    stage_tile(block, shared);
    __syncthreads();
    store_lines(block, shared);
  }
};

template <class Tiles, class Out, int kVariant>
using TileKernel =
    std::conditional_t<kVariants[kVariant].layout == ISOBIT_GPTQ_KN,
                       PlainKernel<Tiles, Out, kVariant>, TransposingKernel<Tiles, Out, kVariant>>;

}  // namespace ISOBIT_TARGET
}  // namespace isobit::gptq
