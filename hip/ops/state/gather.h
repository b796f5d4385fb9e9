// The kernel that runs a plan on a table of layers. Threads never synchronise.
//
// Blocks stride over two kinds of item. A strip is part of a tile, in every row: each thread owns
// the same bytes of all rows, and runs the ordered moves on them in order. A free move of one tile
// is an item by itself.
#pragma once

#include <cstdint>

#include "device/arrays.h"
#include "isobit/state.h"
#include "ops/state/layout.h"
#include "ops/state/variants.h"
#include "platform/memory.h"
#include "runtime/launch.h"

namespace isobit::state {
inline namespace ISOBIT_TARGET {

// Some consecutive bytes of every row of one layer.
struct Span {
  char* states;
  char* gathered;
  int64_t row_stride;
  int64_t gathered_stride;
  int bytes;

  ISOBIT_DEVICE const char* source(int32_t row) const { return states + row * row_stride; }

  ISOBIT_DEVICE char* destination(int32_t place) const {
    return place >= 0 ? states + place * row_stride
                      : gathered + flip_gathered(place) * gathered_stride;
  }

  // Calls body(Unit{}) with the widest unit that every row's span is made of.
  template <class Body>
  ISOBIT_DEVICE void with_unit(const Body& body) const {
    const auto bits = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(states) |
                                            reinterpret_cast<uintptr_t>(gathered) | row_stride |
                                            gathered_stride | bytes);
    if (bits % sizeof(platform::Vector) == 0) {
      body(platform::Vector{});
    } else if (bits % sizeof(uint32_t) == 0) {
      body(uint32_t{});
    } else {
      body(uint8_t{});
    }
  }
};

// Every variant takes rows at any address. Only the generic one takes such a plan or table.
template <int kVariant>
struct GatherKernel {
  static constexpr int kThreads = kGatherVariants[kVariant].threads;
  // In a large grid blocks are short, and others must be there to hide each one's first loads.
  static constexpr int kMinBlocks = kGatherVariants[kVariant].blocks_per_multiprocessor > 4 ? 5 : 0;
  static constexpr int kStripBytes = kThreads * sizeof(platform::Vector);
  static constexpr int kStripsPerTile = kTileBytes / kStripBytes;
  static constexpr int kMovesInFlight = 4;
  static constexpr bool kAligned = kVariant != kGeneric;
  using Params = Gather;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static Move read_move(const Gather& gather, int index) {
    return device::read_array<Move, kAligned>(
        static_cast<const char*>(gather.plan) + sizeof(PlanHeader), index);
  }

  ISOBIT_DEVICE static Layer layer_of(const Gather& gather, const TableHeader& table,
                                      uint32_t tile) {
    if (gather.table == nullptr) return gather.layer;
    const char* layers = static_cast<const char*>(gather.table) + sizeof(TableHeader);
    int next = device::read_array<int32_t, kAligned>(layers + table.layers * sizeof(Layer),
                                                     tile >> table.index_shift);
    Layer layer;
    do {
      layer = device::read_array<Layer, kAligned>(layers, next++);
    } while ((tile - layer.first_tile) * kTileBytes >= layer.row_bytes);
    return layer;
  }

  // Up to `most` bytes, from `skip` bytes into the tile.
  ISOBIT_DEVICE static Span span_of(const Layer& layer, uint32_t tile, int skip, int most) {
    const int64_t begin = (tile - layer.first_tile) * kTileBytes + skip;
    const int64_t left = layer.row_bytes - begin;
    if (left <= 0) return {};
    return {layer.states + begin, layer.gathered == nullptr ? nullptr : layer.gathered + begin,
            layer.row_stride, layer.gathered_stride, static_cast<int>(left < most ? left : most)};
  }

  template <class Unit>
  ISOBIT_DEVICE static void store(char* address, const Unit& value) {
    device::write_array<Unit, true>(address, 0, value);
  }

  template <class Unit>
  ISOBIT_DEVICE static void run_free_move(const Span& span, Move move) {
    constexpr int kStep = kThreads * sizeof(Unit);
    char* to = span.destination(move.to);
    for (int first = threadIdx.x * sizeof(Unit); first < span.bytes;
         first += kStripsPerTile * kStep) {
      Unit values[kStripsPerTile] = {};
      ISOBIT_UNROLL
      for (int k = 0; k < kStripsPerTile; ++k) {
        if (move.from >= 0 && first + k * kStep < span.bytes) {
          values[k] = platform::load_aligned<Unit>(span.source(move.from) + first + k * kStep);
        }
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kStripsPerTile; ++k) {
        if (first + k * kStep < span.bytes) store(to + first + k * kStep, values[k]);
      }
    }
  }

  // Every load wants a row as the step found it, so loads may run ahead of earlier moves' stores.
  template <class Unit>
  ISOBIT_DEVICE static void run_ordered_moves(const Gather& gather, const Span& span, int begin,
                                              int end) {
    for (int at = threadIdx.x * sizeof(Unit); at < span.bytes; at += kThreads * sizeof(Unit)) {
      Unit spare{};
      for (int first = begin; first < end; first += kMovesInFlight) {
        Move moves[kMovesInFlight];
        Unit values[kMovesInFlight] = {};
        ISOBIT_UNROLL
        for (int k = 0; k < kMovesInFlight; ++k) {
          moves[k] = first + k < end ? read_move(gather, first + k) : Move{kSpare, kSpare};
        }
        ISOBIT_UNROLL
        for (int k = 0; k < kMovesInFlight; ++k) {
          if (moves[k].from >= 0) {
            values[k] = platform::load_aligned<Unit>(span.source(moves[k].from) + at);
          }
        }
        ISOBIT_UNROLL
        for (int k = 0; k < kMovesInFlight; ++k) {
          if (moves[k].from == kSpare) values[k] = spare;
          if (moves[k].to == kSpare) {
            spare = values[k];
          } else {
            store(span.destination(moves[k].to) + at, values[k]);
          }
        }
      }
    }
  }

  ISOBIT_DEVICE static void run(const Gather& gather, Shared& /*shared*/) {
    const auto plan = device::read_array<PlanHeader, kAligned>(gather.plan, 0);
    const TableHeader table = gather.table == nullptr
                                  ? gather.header
                                  : device::read_array<TableHeader, kAligned>(gather.table, 0);
    if (!gather.can_run(plan, table)) {
      if (gather.faults != nullptr && threadIdx.x == 0) gather.faults[ISOBIT_STATE_FAULT_PLAN] = 1;
      return;
    }

    // The strips come first because they take longest.
    const int64_t strips = plan.ordered_moves == 0 ? 0 : table.tiles * kStripsPerTile;
    int64_t item = blockIdx.x;
    for (; item < strips; item += gridDim.x) {
      const auto tile = static_cast<uint32_t>(item / kStripsPerTile);
      const Span span = span_of(layer_of(gather, table, tile), tile,
                                static_cast<int>(item % kStripsPerTile) * kStripBytes, kStripBytes);
      span.with_unit([&](auto unit) {
        run_ordered_moves<decltype(unit)>(gather, span, plan.free_moves,
                                          plan.free_moves + plan.ordered_moves);
      });
    }
    for (item -= strips; item < table.tiles * plan.free_moves; item += gridDim.x) {
      const auto index = static_cast<int>(static_cast<uint64_t>(item) / table.tiles);
      const auto tile = static_cast<uint32_t>(item - index * table.tiles);
      const Move move = read_move(gather, index);
      const Span span = span_of(layer_of(gather, table, tile), tile, 0, kTileBytes);
      span.with_unit([&](auto unit) { run_free_move<decltype(unit)>(span, move); });
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::state
