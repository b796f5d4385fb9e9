// Attention on any GPU's matrix units, for any width.
//
// A block has 32 rows. For the scores its units share out a tile's keys, and for the sums its value
// columns; both come straight from the cache. In between, 8 threads weigh each row, one chain each.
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
  using Vector = device::Vector;

  // The padding puts neighbouring rows in different banks.
  struct Shared {
    Vector queries[kRows][kMostWidth / kRun + 4];
    Vector weights[kRows][kTileKeys / kRun + 4];
    float scores[kRows][kTileKeys + 8];
    TileSteps<1> steps;
    uint32_t runs[kTileKeys];
    union {
      Blend blend;
      Destination destination;
    } rows[kRows];
  };

  ISOBIT_DEVICE static void warm_up(const Attend& work) { Share::warm_up(work); }

  ISOBIT_DEVICE static void run(const Attend& work, Shared& shared) {
    const Share share(work, kRows);
    if (share.is_idle()) return;
    QueryState query[1] = {round_query(work, share, shared)};
    const bool is_leader = threadIdx.x % kChains == 0 && own_row() < share.item.rows.size();
    device::with_grid_unit<kInFloats>([&](auto unit) {
      Products<decltype(unit)> products{work, share, shared};
      for (int32_t tile = share.tiles.begin; tile < share.tiles.end; ++tile) {
        find_keys(work, share, tile, shared);
        __syncthreads();
        products.score();
        __syncthreads();
        const TileHead head = weigh(work, query, tile, shared);
        const Blend blend = query[0].progress.add(head);
        if (is_leader && Share::records_tiles()) {
          shared.rows[own_row()].destination = share.record(work, own_row(), tile, head, true);
        } else if (is_leader) {
          shared.rows[own_row()].blend = blend;
        }
        __syncthreads();
        products.add_values();
        if (Share::records_tiles()) products.write();
        __syncthreads();
      }
      if (Share::records_tiles()) return;
      if (is_leader) {
        shared.rows[own_row()].destination = share.result(work, own_row(), query[0].progress, true);
      }
      __syncthreads();
      products.write();
    });
  }

 private:
  ISOBIT_DEVICE static int own_row() { return threadIdx.x / kChains; }

  ISOBIT_DEVICE static QueryState round_query(const Attend& work, const Share& share,
                                              Shared& shared) {
    constexpr int kCount = kMostWidth / kRun / kChains;
    using Bits = HeadBits<kChains, kCount>;
    const Query query = share.item.query(work, own_row());
    const int32_t runs = own_row() < share.item.rows.size() ? work.cache.key_runs : 0;
    const HeadRuns head(Bits::fetch(work.q, query.token, query.head, runs), work.q.dtype);
    const Rounding rounding = head.by_length();
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      shared.queries[own_row()][Bits::run_at(i)] = head.on_grid(i, rounding);
    }
    return {work.scoring.gain(rounding.step), share.seen_by(work, own_row())};
  }

  ISOBIT_DEVICE static void find_keys(const Attend& work, const Share& share, int32_t tile,
                                      Shared& shared) {
    const unsigned key = threadIdx.x;
    if (key >= kTileKeys) return;
    const Place place = share.place_of(work, tile * kTileKeys + static_cast<int32_t>(key));
    shared.runs[key] = place.run;
    TileSteps<1>::at(shared.steps.keys, key) = place.steps == nullptr ? kNaN : place.steps[0];
    TileSteps<1>::at(shared.steps.values, key) = place.steps == nullptr ? 0 : place.steps[1];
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
