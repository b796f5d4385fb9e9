// The arguments and the shared memory of staged_kernel.h.
#pragma once

#include "ops/mhc/steps.h"
#include "platform/cluster.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

inline constexpr int kTileTokens = 8;
inline constexpr int kStagedRows = projection_rows(kStreams);
// One tile is collapsed, one waits for its gates, one is projected, and one is on its way.
inline constexpr int kTileStages = 4;

static_assert(kTileTokens == kSliceChunks,
              "a team has a chunk in one step and a token in the next");

struct StagedParams {
  PostProblem post;
  PreWork pre;
  int tiles;
  bool mixes;  // mhc_post comes first.
  bool rounds;

  // Of the tiles that this block's row of the grid takes.
  [[nodiscard]] ISOBIT_DEVICE static int first_token(int tile) {
    return static_cast<int>(tile * gridDim.y + blockIdx.y) * kTileTokens;
  }
};

template <int kSlices>
struct StagedStorage {
  enum { kPost, kComb, kPreIn = kComb + kStreams, kCoefficients };

  // The last line is mhc_post's x. Neighbouring tokens start 16 banks apart.
  struct Token {
    Vector lines[kStreams + 1][kSlices * kTeam];
    Vector coefficients[2][kCoefficients];
  };
  static_assert(sizeof(Token) % 128 == 64 && kSlices <= 2);

  // Before their rows' steps.
  struct alignas(8) ChunkSums {
    float rows[kTileTokens][kStagedRows];
    float squares[kTileTokens];
  };

  // What a slice of a token tells the cluster: the sums of `pre`'s rows and of the squares, and the
  // norm's squares for the tile before.
  enum { kSquares = kStreams, kNormSquares, kMessageWords = 8 };
  using Message = Vector[2];

  Token tiles[kTileStages][kTileTokens];
  ChunkSums sums[2][kSlices * kSliceChunks];
  Vector factors[kSlices * kSliceChunks][kTeam];
  Vector steps[kSlices][2][kTeam];  // For a row, of four chunks each. After the rows come ones.
  Vector norm_weights[kSlices][2][kTeam];
  Message inbox[2][kTileTokens][kSlices * platform::kMaxClusterBlocks];
  Vector constants[kMessageWords];  // For the lanes that take each word.
  platform::Gate arrivals[2];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
