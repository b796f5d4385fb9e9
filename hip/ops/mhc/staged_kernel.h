// `projection = grid` for four streams, with mhc_post before it, reading the streams once.
//
// A block owns one or two slices, whose weights stay in its registers, and a row of the grid takes
// tiles of eight tokens in turn. As a cluster, the row holds a tile in shared memory until its
// blocks have exchanged their sums, and then collapses it. Otherwise the kernel only mixes and
// projects. A team's instructions wait for each other, so three kinds share a tile's steps, and
// each kind is at a different tile:
//   keepers    copy it                                     filled
//   workers    mix and project it, a chunk each            projected
//   couriers   sum its chunks, and one sends some sums     collected, summed
//   a courier  works out its gates                         gated
//   keepers    collapse and normalise it                   norm_summed
// The Sinkhorn iterations would outlast a tile, so the workers do them after the last.
#pragma once

#include "ops/mhc/staged_chunk.h"
#include "ops/mhc/staged_exchange.h"
#include "ops/mhc/staged_keeper.h"
#include "ops/mhc/tile_gates.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, bool kClustered>
struct StagedKernel {
  static constexpr int kSlices = kClustered ? 2 : 1;
  using Users = StagedUsers<kClustered>;
  using Params = StagedParams;
  using Shared = StagedStorage<kSlices>;
  static constexpr int kWorkers = Shared::kChunks;
  static constexpr int kKeepers = Shared::kKeepers;
  static constexpr int kThreads = (kWorkers + kKeepers + kCouriers) * kTeam;
  // One block runs on a multiprocessor. Without clusters it leaves half of the registers to the
  // next kernel, which can then be ready in time.
  static constexpr int kMinBlocks = kClustered ? 1 : 2;
  static constexpr bool kTakesOwnTurn = true;
  // The weights would queue behind any more tiles than these.
  static constexpr int kEarlyTiles = kClustered ? 1 : 2;

  ISOBIT_DEVICE static void run([[maybe_unused]] const Params& params,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    const int team = own_team();
    if (team < kWorkers) send_for_weights(params.pre, team);
    shared.set_up(team);
    if constexpr (kClustered) platform::share_gates();
    __syncthreads();
    if (team < kWorkers) {
      platform::grow_registers<96>();
      work(params, shared, team);
      if constexpr (kClustered) finish(params, shared, team);
    } else {
      platform::shrink_registers<kClustered ? 40 : 32>();
      if (team < kWorkers + kKeepers) {
        keep(params, shared, team - kWorkers);
      } else {
        platform::take_turn();
        carry(params, shared, team - kWorkers - kKeepers);
      }
      if (kClustered && params.rounds) platform::sync_cluster();
    }
#endif
  }

#if ISOBIT_BULK_COPY
  using Keeper = StagedKeeper<Format, kSlices>;

  ISOBIT_DEVICE static void send_for_weights(const PreWork& work, int team) {
    const int chunk = static_cast<int>(blockIdx.x) * kWorkers + team;
    if (blockIdx.y == 0 && threadIdx.x % kTeam == 0 && chunk * kChunkColumns < work.hidden) {
      platform::prefetch_to_l2(work.packed.factors(chunk), work.packed.chunk_bytes());
    }
  }

  ISOBIT_DEVICE static bool exchanges(const Params& params) {
    return kClustered && params.pre.pre_in == nullptr;
  }

  ISOBIT_DEVICE static void work(const Params& params, Shared& shared, int team) {
    const StagedChunk<Format, kSlices> chunk(params, shared, team);
    if constexpr (kClustered) platform::await_shared_gates();
    const int tiles = params.own_tiles();
    const auto for_each_tile = [&](const auto& body) {
      ISOBIT_NO_UNROLL
      for (int tile = 0; tile < tiles; ++tile) {
        shared.filled().await(tile);
        body(tile);
        shared.projected().reach(tile);
      }
    };
    if (!chunk.exists()) return for_each_tile([](int /*tile*/) {});
    for_each_tile([&](int tile) {
      if (params.mixes) chunk.mix(tile);
      chunk.project(tile);
    });
  }

  ISOBIT_DEVICE static void keep(const Params& params, Shared& shared, int team) {
    const Keeper keeper(params, shared, team);
    ISOBIT_NO_UNROLL
    for (int tile = -kTileStages; params.has(tile); ++tile) {
      if (kClustered && tile == 0) {
        platform::await_shared_gates();
        shared.collected().await(0);  // The couriers have then staged the norm's weights.
      }
      if (tile >= 0) (exchanges(params) ? shared.gated() : shared.projected()).await(tile);
      if (tile == kEarlyTiles - kTileStages) shared.once().await(Shared::kStarted);
      if constexpr (kClustered) {
        keep_in_cluster(params, keeper, tile);
      } else {
        keep_alone(params, keeper, tile);
      }
    }
  }

  // The next copy starts while the norm's sums are on their way.
  ISOBIT_DEVICE static void keep_in_cluster(const Params& params, const Keeper& keeper, int tile) {
    const bool normalises = params.pre.norm_weight != nullptr;
    typename Keeper::Runs runs = {};
    if (tile >= 0) {
      ISOBIT_UNROLL
      for (int own = 0; own < 2; ++own) runs[own] = keeper.collapse(tile, own);
      if (normalises) keeper.start_norm(tile, runs);
    }
    if (params.has(tile + kTileStages)) keeper.copy(tile + kTileStages);
    if (tile < 0) return;
    if (normalises) keeper.normalise(tile, runs);
    ISOBIT_UNROLL
    for (int own = 0; own < 2; ++own) keeper.write(tile, own, runs[own]);
    if (params.rounds) keeper.round(tile, runs);
  }

  ISOBIT_DEVICE static void keep_alone(const Params& params, const Keeper& keeper, int tile) {
    ISOBIT_NO_UNROLL
    for (int own = 0; own < 2 && tile >= 0; ++own) keeper.write_mixed(tile, own);
    if (params.has(tile + kTileStages)) keeper.copy(tile + kTileStages);
  }

  // In a cluster one courier sends and one receives, so that neither waits for the other's step.
  // The last tile's Sinkhorn iterations take longest, so all write its sums first.
  ISOBIT_DEVICE static void carry(const Params& params, Shared& shared, int courier) {
    enum { kSender = 2, kReceiver };
    const PreWork& work = params.pre;
    const StagedExchange<kSlices> exchange(params, shared);
    const float scale = work.scale[0];
    const float base = work.base[threadIdx.x % kStreams];
    if (kClustered && work.norm_weight != nullptr && courier < kSlices) {
      Keeper::stage_norm_weights(work, shared, courier);
    }
    if constexpr (kClustered) platform::await_shared_gates();
    ISOBIT_NO_UNROLL
    for (int tile = 0; params.has(tile); ++tile) {
      const bool is_last = !params.has(tile + 1);
      const int writers = exchanges(params) && !is_last ? kSender : kCouriers;
      shared.projected().await(tile);
      ISOBIT_NO_UNROLL
      for (int pair = courier; pair < kCouriers && courier < writers; pair += writers) {
        exchange.write_to_workspace(tile, pair);
      }
      if (!exchanges(params) || courier != kSender) shared.collected().reach(tile);
      if constexpr (kClustered) {
        platform::sync_32_lanes();
        if (is_last && threadIdx.x % kTeam < gridDim.x) {
          platform::arrive_in(threadIdx.x % kTeam, shared.once().of(Shared::kAllWritten));
        }
        if (exchanges(params) && courier == kSender) exchange.send(tile);
        if (exchanges(params) && courier == kReceiver) exchange.receive(tile, scale, base);
      }
    }
  }

  // From the workspace. Each worker takes a token, or whole tiles if there are more.
  ISOBIT_DEVICE static void finish(const Params& params, Shared& shared, int team) {
    const PreWork& work = params.pre;
    const auto workers = static_cast<int>(gridDim.x * kWorkers);
    const auto first = static_cast<int>(team * gridDim.x + blockIdx.x);
    const auto tiles = params.own_tiles();
    const auto for_each_token = [&](int64_t end, const auto& body) {
      ISOBIT_NO_UNROLL
      for (int own = first; own < tiles * kTileTokens; own += workers) {
        const int token = Params::first_token(own / kTileTokens) + own % kTileTokens;
        if (token < end) body(token);
      }
    };
    shared.once().await_sent(Shared::kAllWritten);
    if (!work.is_head() && tiles * kTileTokens > 2 * workers) {
      ISOBIT_NO_UNROLL
      for (int tile = first; tile < tiles; tile += workers) {
        write_tile_gates(work, Params::first_token(tile));
      }
    } else if (!work.is_head()) {
      for_each_token(work.tokens, [&](int token) {
        TokenGates(work, token, TokenSums::in_workspace(work, token)).write();
      });
    }
    if (!params.rounds) return;
    platform::sync_cluster();
    for_each_token(work.rounded.count, [&](int token) { finish_slot(work.rounded, token); });
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
