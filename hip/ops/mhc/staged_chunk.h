// A worker's chunk of each tile, whose weights stay in its registers.
#pragma once

#include "ops/mhc/chunk_weights.h"
#include "ops/mhc/staged_storage.h"
#include "platform/staging.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kSlices>
class StagedChunk : ChunkLane {
  using Storage = StagedStorage<kSlices>;

 public:
  // Takes the kernel's turn, as late as it can. A cluster's blocks are too large to start much
  // before it.
  ISOBIT_DEVICE StagedChunk(const StagedParams& params, Storage& shared, int team)
      : params_(params), shared_(shared), team_(team) {
    // What does not exist repeats what does.
    ChunkWeights<> weights(params.pre.packed, exists() ? own_chunk() : 0);
    weights.prefetch();
    if (kSlices > 1 || !params.pre.packed_is_ready) platform::take_turn();
    weights.load();
    platform::issue_loads();
    ISOBIT_UNROLL
    for (int run = 0; run < kWeightRuns; ++run) limbs_[run] = weights.limbs(run);
    weights.stage(shared.scales[team]);
    if (!exists()) {
      for (auto& stage : shared.sums) clear(stage[team]);
    }
    shared.once().reach(Storage::kStarted);
    platform::take_turn();
  }

  [[nodiscard]] ISOBIT_DEVICE bool exists() const {
    return own_chunk() * kChunkColumns < params_.pre.hidden;
  }

  // mhc_post, in the tile's stage.
  ISOBIT_DEVICE void mix(int tile) const {
    auto& stage = shared_.tiles[stage_of(tile)];
    auto& lines = stage.tokens[token()].lines;
    // Half a run at a time, to save registers. Tokens two apart start with different halves.
    ISOBIT_NO_UNROLL
    for (int turn = 0; turn < 2; ++turn) {
      const auto half = [&](typename Storage::Line& line) -> platform::HalfVector& {
        return reinterpret_cast<platform::HalfVector*>(&line[own_run()])[turn ^ (token() / 2 % 2)];
      };
      platform::HalfVector streams[kStreams];
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) streams[i] = half(lines[i]);
      mix_streams<Format>(platform::HalfVector(half(lines[kStreams])), streams,
                          stage.tokens[token()].post, stage.comb[token()], streams);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) half(lines[i]) = streams[i];
    }
    platform::sync_32_lanes();  // The compiler might move reads of another type above those writes.
  }

  // Lanes past the last token work on whatever the stage holds, and nothing reads their sums.
  ISOBIT_DEVICE void project(int tile) const {
    const auto& lines = shared_.tiles[stage_of(tile)].tokens[token()].lines;
    const ChunkScales& scales = shared_.scales[team_];
    ChunkTerms<Format> terms;
    // The sums' place must be free. Waiting amid the loads keeps the compiler from delaying the
    // first, which pays only where a block has few workers.
    constexpr int kEarly = kSlices == 1 ? 2 : 0;
    typename ChunkTerms<Format>::Stream streams[kStreams];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) {
      if (i == kEarly) shared_.collected().await(tile - 2);
      streams[i] = terms.read(lines[i][own_run()], scales, i);
    }
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) terms.level(i, streams[i]);
    ChunkSums& sums = shared_.sums[tile & 1][team_];
    terms.measure(sums);
    terms.multiply([&](int run) { return limbs_[run]; }, scales, sums);
  }

 private:
  [[nodiscard]] ISOBIT_DEVICE int own_run() const { return team_ * Unit::kParts + part(); }
  [[nodiscard]] ISOBIT_DEVICE int own_chunk() const {
    return static_cast<int>(blockIdx.x) * kSlices * kSliceChunks + team_;
  }

  const StagedParams& params_;
  Storage& shared_;
  const int team_;
  Vector limbs_[kWeightRuns];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
