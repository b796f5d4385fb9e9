// `projection = grid` for four streams, with mhc_post before it, reading the streams once.
//
// A block owns kSlices slices, whose weights stay in its registers, and a row of the grid takes
// tiles of eight tokens in turn. As a cluster, the row holds a tile in shared memory until its
// blocks have exchanged their sums, and then collapses it. Otherwise the kernel only projects, and
// collapses the shifted form. A step has one barrier, and works on four tiles:
//   step + 1   is mixed and projected, a chunk by each team
//   step       has its chunks summed and sent, a slice of one token by each team
//   step - 1   is collapsed
//   step - 2   is normalised
// The Sinkhorn iterations would outlast a step, so they come after the last.
#pragma once

#include "ops/mhc/staged_chunk.h"
#include "ops/mhc/staged_exchange.h"
#include "ops/mhc/staged_slice.h"
#include "ops/mhc/tile_gates.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kSlices, bool kClustered>
struct StagedKernel {
  static constexpr int kTeams = kSlices * kSliceChunks;
  static constexpr int kThreads = kTeams * kTeam;
  // Held to 128 registers, the kernel without clusters would spill.
  static constexpr int kMinBlocks = kClustered ? 2 / kSlices : 1;
  static constexpr bool kTakesOwnTurn = true;
  using Users = StagedUsers<kSlices, kClustered>;
  using Params = StagedParams;
  using Shared = StagedStorage<kSlices>;

  ISOBIT_DEVICE static void run([[maybe_unused]] const Params& params,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    const int team = own_team();
    send_for_weights(params.pre, team);
    if constexpr (kClustered) StagedExchange<kSlices>::set_up(shared);
    platform::take_turn();
    const auto tiles = static_cast<int>(ceil_div(params.tiles - blockIdx.y, gridDim.y));
    take_steps(params, shared, team, tiles);
    if constexpr (kClustered) {
      platform::sync_cluster();
      finish_tokens(params, team, tiles);
    }
#endif
  }

#if ISOBIT_BULK_COPY
  ISOBIT_DEVICE static void send_for_weights(const PreWork& work, int team) {
    const int chunk = static_cast<int>(blockIdx.x) * kTeams + team;
    if (blockIdx.y == 0 && threadIdx.x % kTeam == 0 && chunk * kChunkColumns < work.hidden) {
      platform::prefetch_to_l2(work.packed.factors(chunk), work.packed.chunk_bytes());
    }
  }

  ISOBIT_DEVICE static void take_steps(const Params& params, Shared& shared, int team, int tiles) {
    const PreWork& work = params.pre;
    const bool normalises = kClustered && work.norm_weight != nullptr;
    StagedSlice<Format, kSlices> slice(params, shared, team);
    slice.copy(0);
    slice.end_copies();
    slice.copy(1);
    const StagedChunk<Format, kSlices> chunk(work, shared, team);
    const StagedExchange<kSlices> exchange(work, shared, team);
    if (normalises) slice.stage_norm_weights();

    const int last = normalises ? tiles + 1 : tiles;
    Vector collapsed{};
    ISOBIT_NO_UNROLL
    for (int step = -1; step <= last; ++step) {
      if (step < tiles) {
        slice.await_and_mix(step + 1);
        __syncthreads();
      }
      float norm_squares = slice.filler();
      if (step >= 1 && (kClustered || work.pre_in != nullptr)) {
        typename StagedExchange<kSlices>::Received received{};
        if constexpr (kClustered) received = exchange.receive(step - 1);
        if (work.pre_in != nullptr) received.gates = slice.given_gates(step - 1);
        const Vector earlier = collapsed;
        collapsed = slice.collapse(step - 1, received.gates);
        if (normalises && slice.exists(step - 1)) norm_squares = slice.sum_of_squares(collapsed);
        if (!normalises || step >= 2) {
          slice.write(normalises ? step - 2 : step - 1,
                      normalises ? slice.normalised(earlier, received.rstd) : collapsed,
                      kClustered && params.rounds);
        }
      }
      if (step >= 0 && step < last) {
        const float sum = slice.sum_chunks(step);
        if constexpr (kClustered) exchange.send(step, slice.slice(), sum, norm_squares);
      }
      slice.copy(step + kTileStages - 1);
      if (step + 1 < tiles) chunk.project(step + 1);
    }
  }

  // From the workspace. A team takes a token at a time, or whole tiles if it would have many.
  ISOBIT_DEVICE static void finish_tokens(const Params& params, int team, int tiles) {
    const PreWork& work = params.pre;
    const auto teams = static_cast<int>(gridDim.x * kTeams);
    const auto first = static_cast<int>(team * gridDim.x + blockIdx.x);
    const bool by_tile = tiles * kTileTokens > 2 * teams;
    ISOBIT_NO_UNROLL
    for (int tile = first; tile < tiles && by_tile && !work.is_head(); tile += teams) {
      write_tile_gates(work, Params::first_token(tile));
    }
    ISOBIT_NO_UNROLL
    for (int own = first; own < tiles * kTileTokens; own += teams) {
      const int token = Params::first_token(own / kTileTokens) + own % kTileTokens;
      if (token < work.tokens && !by_tile && !work.is_head()) write_gates(work, token);
      if (params.rounds && token < work.rounded.count) finish_slot(work.rounded, token);
    }
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
