// Attention on any GPU's matrix units, for any width.
//
// A block has 32 rows. For the scores its units share out a tile's keys, and for the sums its value
// columns; both come straight from the cache, a tile ahead. In between, 8 threads weigh each row,
// one chain each.
#pragma once

#include <cstdint>

#include "ops/attention/head_runs.h"
#include "ops/attention/share.h"
#include "ops/attention/softmax.h"
#include "ops/attention/tile_products.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

template <bool kInFloats>
struct TileKernel {
  static constexpr int kRows = 32;
  static constexpr int kThreads = kRows * kChains;
  using Params = Attend;
  static constexpr int kQueryRuns = kMostWidth / kRun / kChains;
  using Vector = device::Vector;
  using QueryBits = HeadBits<kChains, kQueryRuns>;

  // The padding puts neighbouring rows in different banks.
  struct Shared {
    Vector queries[kRows][kMostWidth / kRun + 4];
    Vector weights[kRows][kTileKeys / kRun + 4];
    float scores[kRows][kTileKeys + 8];
    TileSteps<1> steps;
    uint32_t runs[2][kTileKeys];  // Of even and odd tiles.
    union {
      Blend blend;
      Destination destination;
    } rows[kRows];
  };

  ISOBIT_DEVICE static void run(const Attend& work, Shared& shared) {
    const Share share(work, kRows);
    if (share.is_idle()) return;
    const QueryBits bits = fetch_query(work, share);
    Place place = place_in(work, share, share.tiles.begin);
    Steps steps = announce(place, share.tiles.begin, shared);
    __syncthreads();
    const bool is_leader = threadIdx.x % kChains == 0 && own_row() < share.item.rows.size();
    device::with_grid_unit<kInFloats>([&](auto unit) {
      Products<decltype(unit)> products{work, share, shared};
      products.fetch_keys(share.tiles.begin);
      products.fetch_values(share.tiles.begin);
      QueryState query[1] = {round_query(work, share, bits, shared)};
      for (int32_t tile = share.tiles.begin; tile < share.tiles.end; ++tile) {
        const bool is_last = tile + 1 == share.tiles.end;
        place = place_in(work, share, tile + 1);
        __syncthreads();
        products.score(tile);
        if (threadIdx.x < kTileKeys) {
          TileSteps<1>::at(shared.steps.keys, threadIdx.x) = steps.key;
          TileSteps<1>::at(shared.steps.values, threadIdx.x) = steps.value;
        }
        steps = announce(place, tile + 1, shared);
        __syncthreads();
        if (!is_last) products.fetch_keys(tile + 1);
        if (has_rows(share)) {
          const TileHead head = weigh(work, query, tile, shared);
          const Blend blend = query[0].progress.add(head);
          if (is_leader && Share::records_tiles()) {
            shared.rows[own_row()].destination = share.record(work, own_row(), tile, head, true);
          } else if (is_leader) {
            shared.rows[own_row()].blend = blend;
          }
        }
        __syncthreads();
        products.add_values(tile);
        if (!is_last) products.fetch_values(tile + 1);
        if (Share::records_tiles()) products.write();
      }
      if (Share::records_tiles()) return;
      __syncthreads();
      if (is_leader) {
        shared.rows[own_row()].destination = share.result(work, own_row(), query[0].progress, true);
      }
      __syncthreads();
      products.write();
    });
  }

 private:
  ISOBIT_DEVICE static int own_row() { return threadIdx.x / kChains; }

  // Whether any of an aligned run of 32 threads has a row.
  ISOBIT_DEVICE static bool has_rows(const Share& share) {
    return own_row() / 4 * 4 < share.item.rows.size();
  }

  ISOBIT_DEVICE static QueryBits fetch_query(const Attend& work, const Share& share) {
    const Query query = share.item.query(work, own_row());
    const int32_t runs = own_row() < share.item.rows.size() ? work.cache.key_runs : 0;
    return QueryBits::fetch(work.q, query.token, query.head, runs);
  }

  // Rows that nobody weighs keep weights of zero.
  ISOBIT_DEVICE static QueryState round_query(const Attend& work, const Share& share,
                                              const QueryBits& bits, Shared& shared) {
    const HeadRuns head(bits, work.q.dtype);
    const Rounding rounding = has_rows(share) ? head.by_length() : Rounding{};
    ISOBIT_UNROLL
    for (int i = 0; i < kQueryRuns; ++i) {
      shared.queries[own_row()][QueryBits::run_at(i)] = head.on_grid(i, rounding);
      if (i < kTileKeys / kRun / kChains) shared.weights[own_row()][QueryBits::run_at(i)] = {};
    }
    return {work.scoring.gain(rounding.step), share.seen_by(work, own_row())};
  }

  // Each of the first threads finds one key of a tile.
  ISOBIT_DEVICE static Place place_in(const Attend& work, const Share& share, int32_t tile) {
    return threadIdx.x < kTileKeys ? share.own_place(work, tile) : Place{};
  }

  ISOBIT_DEVICE static Steps announce(const Place& place, int32_t tile, Shared& shared) {
    if (threadIdx.x < kTileKeys) shared.runs[tile % 2][threadIdx.x] = place.run;
    return place.steps == nullptr ? Steps{kNaN, 0} : Steps{place.steps[0], place.steps[1]};
  }

  ISOBIT_DEVICE static TileHead weigh(const Attend& work, const QueryState (&query)[1],
                                      int32_t tile, Shared& shared) {
    const int chain = threadIdx.x % kChains;
    float values[kChainLength][1][1];
    ISOBIT_UNROLL
    for (int i = 0; i < kChainLength; ++i) {
      values[i][0][0] = shared.scores[own_row()][kChains * i + chain];
    }
    TileHead head[1];
    float gain[1];
    Softmax<1, 1>(values, query, tile).weigh(work.scoring, shared.steps, head, gain);
    ISOBIT_UNROLL
    for (int i = 0; i < kChainLength; ++i) {
      reinterpret_cast<uint16_t*>(&shared.weights[own_row()][i])[chain] =
          device::round_to<numerics::F16>(values[i][0][0] * gain[0]);
    }
    return head[0];
  }

  template <class Unit>
  using Products = TileProducts<Unit, kRows, kThreads, Shared>;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
