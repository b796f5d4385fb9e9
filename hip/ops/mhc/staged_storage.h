// The arguments and the shared memory of staged_kernel.h.
#pragma once

#include <algorithm>

#include "ops/mhc/chunk_terms.h"
#include "platform/cluster.h"
#include "platform/staging.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// One tile is collapsed, one waits for its gates, one is projected, and one is on its way.
inline constexpr int kTileStages = 4;
// The teams that move a tile's sums.
inline constexpr int kCouriers = kTileTokens / 2;

struct StagedParams {
  PostProblem post;
  PreWork pre;
  bool mixes;  // mhc_post comes first.
  bool rounds;

  [[nodiscard]] ISOBIT_HOST_DEVICE int all_tiles() const {
    return static_cast<int>(ceil_div(pre.tokens, kTileTokens));
  }

  // This block's row of the grid takes some tiles, and numbers them from 0.
  [[nodiscard]] ISOBIT_DEVICE int own_tiles() const {
    return static_cast<int>((all_tiles() - 1 - blockIdx.y) / gridDim.y + 1);
  }
  [[nodiscard]] ISOBIT_DEVICE static int first_token(int tile) {
    return static_cast<int>(tile * gridDim.y + blockIdx.y) * kTileTokens;
  }
  // May be more than a tile has.
  [[nodiscard]] ISOBIT_DEVICE int tokens_from(int tile) const {
    return static_cast<int>(pre.tokens) - first_token(tile);
  }
  [[nodiscard]] ISOBIT_DEVICE bool has(int tile) const { return tokens_from(tile) > 0; }
};

ISOBIT_DEVICE unsigned stage_of(int tile) { return static_cast<unsigned>(tile) % kTileStages; }

// A point that each tile passes in turn.
struct Milestone {
  platform::Gate gates[kTileStages];

#if ISOBIT_BULK_COPY
  ISOBIT_DEVICE platform::Gate& of(int tile) { return gates[stage_of(tile)]; }
  ISOBIT_DEVICE static uint32_t parity(int tile) {
    return static_cast<unsigned>(tile) / kTileStages % 2;
  }

  // For all of a team.
  ISOBIT_DEVICE void reach(int tile) {
    platform::sync_32_lanes();
    if (platform::is_elected()) platform::arrive(of(tile));
  }
  ISOBIT_DEVICE void await(int tile) { platform::await(of(tile), parity(tile)); }
  ISOBIT_DEVICE void await_sent(int tile) { platform::await_sent(of(tile), parity(tile)); }
#endif
};

template <int kSlices>
struct StagedStorage {
  static constexpr int kChunks = kSlices * kSliceChunks;
  static constexpr int kKeepers = kSlices * kTileTokens / 2;
  static constexpr int kMostSlices = kSlices * platform::kMaxClusterBlocks;

  using Line = Vector[kSlices * kTeam];

  // The last line is mhc_post's x. Neighbouring tokens start 16 banks apart.
  struct Token {
    Line lines[kStreams + 1];
    Vector gates;
    Vector post;
    Vector unused[2];
  };
  static_assert(sizeof(Token) % 128 == 64 && kSlices <= 2);

  struct Tile {
    Token tokens[kTileTokens];
    Vector comb[kTileTokens][kStreams];
  };

  // What each slice of the cluster has summed for the gates.
  struct Inbox {
    Vector rows[kMostSlices][kTileTokens];
    float squares[kMostSlices][kTileTokens];
  };

  Tile tiles[kTileStages];
  ChunkSums sums[2][kChunks];
  Inbox inboxes[kTileStages];
  // A keeper sends for a tile only when all have sent for the last one, and so read the one before.
  float norm_squares[2][kTileTokens][kMostSlices];
  ChunkScales scales[kChunks];
  Vector norm_weights[kSlices][2][kTeam];

  enum { kFilled, kProjected, kSummed, kGated, kCollected, kNormSummed, kOnce, kMilestones };
  Milestone milestones[kMilestones];

  Vector waiting[kTileTokens][kTeam];  // The run that a keeper rounds second.

  ISOBIT_DEVICE Milestone& filled() { return milestones[kFilled]; }
  ISOBIT_DEVICE Milestone& projected() { return milestones[kProjected]; }
  ISOBIT_DEVICE Milestone& summed() { return milestones[kSummed]; }
  ISOBIT_DEVICE Milestone& gated() { return milestones[kGated]; }
  ISOBIT_DEVICE Milestone& collected() { return milestones[kCollected]; }
  ISOBIT_DEVICE Milestone& norm_summed() { return milestones[kNormSummed]; }
  // These are passed once, as if by a tile of this number: when the workers have their weights, and
  // when the whole cluster's sums are in the workspace.
  enum { kStarted, kAllWritten };
  ISOBIT_DEVICE Milestone& once() { return milestones[kOnce]; }

#if ISOBIT_BULK_COPY
  // Before a barrier. A team's lanes would take turns, so each team has only a gate or two. What is
  // sent has one arrival, which expects the bytes.
  ISOBIT_DEVICE void set_up(int team) {
    const unsigned gate = team + threadIdx.x % kTeam * (kChunks + kKeepers + kCouriers);
    const unsigned which = gate / kTileStages;
    if (which >= kMilestones) return;
    int arrivals = 1;
    if (which == kFilled) arrivals = kKeepers;
    if (which == kProjected) arrivals = kChunks;
    if (which == kCollected) arrivals = kCouriers;
    if (which == kOnce) {
      arrivals = gate % kTileStages == kStarted ? kChunks : kCouriers * static_cast<int>(gridDim.x);
    }
    platform::set_up(milestones[which].gates[gate % kTileStages], arrivals);
  }
#endif
};

// A second block on its multiprocessor would leave another one idle.
static_assert(sizeof(StagedStorage<1>) > 114 << 10);

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
