// The projection on the grid for four streams, to the workspace.
//
// A block owns a slice, whose weights it keeps in shared memory. Its two crews take tiles of eight
// tokens in turn. A crew has a team for each chunk, whose lanes copy the runs that they will
// project. The teams meet only to sum their chunks, one token each.
#pragma once

#include "ops/mhc/chunk_weights.h"
#include "ops/mhc/users.h"
#include "platform/staging.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format>
struct GridKernel {
  static constexpr int kCrews = 2;
  static constexpr int kThreads = kCrews * kSliceChunks * kTeam;
  // One block runs on a multiprocessor, and leaves half of the registers to the next kernel.
  static constexpr int kMinBlocks = 2;
  static constexpr bool kTakesOwnTurn = true;
  using Users = GridUsers;
  using Params = PreWork;

  // Two tiles are on their way, and the sums of two are in use.
  struct Crew {
    TokenSlice tiles[2][kTileTokens];
    ChunkSums sums[2][kSliceChunks];
    platform::Gate projected;
  };

  struct Shared {
    SharedWeights weights[kSliceChunks];
    Crew crews[kCrews];
  };
  // A second block on its multiprocessor would leave another one idle.
  static_assert(sizeof(Shared) > 114 << 10);

#if ISOBIT_BULK_COPY
  class Team : ChunkLane {
   public:
    ISOBIT_DEVICE Team(const PreWork& work, Shared& shared, int team)
        : work_(work),
          shared_(shared),
          crew_(team / kSliceChunks),
          member_(team % kSliceChunks),
          source_(work.residual.at(0, 0, chunk() * kChunkColumns + part() * kRun)) {}

    // The crews share the staging of the weights. Only the first copies of those with the most
    // tiles go before it, so that nothing holds them up.
    ISOBIT_DEVICE void start() {
      constexpr int kOwn = kWeightRuns / kCrews;
      ChunkWeights<kOwn> weights(work_.packed, chunk(), crew_ * kOwn);
      if (member_ == 0 && lane() == 0) platform::set_up(crew().projected, kSliceChunks * kTeam);
      if (!work_.packed_is_ready) platform::take_turn();
      weights.load();
      const bool has_most = first_token() <= (tokens() - 1) % stride();
      platform::take_turn();
      if (has_most) copy(first_token(), 0);
      weights.stage(shared_.weights[member_]);
      __syncthreads();
      if (!has_most) copy(first_token(), 0);
      copies_.end_group();
      copy(first_token() + stride(), 1);
    }

    // When the teams have all projected a tile, they have also summed the one before it, whose
    // place the next may then take. A lane sums a row, and the lane after those sums the squares.
    ISOBIT_DEVICE void project_tiles() {
      const SliceSum sum(crew().sums[0], member_, lane(), work_.rows);
      const int record = (first_token() + member_) * work_.slices() + static_cast<int>(blockIdx.x);
      const bool has_row = lane() < work_.rows;
      float* target = has_row ? work_.slice_sums + (record * work_.rows + lane())
                              : work_.slice_squares + record;
      const int apart = stride() * work_.slices() * (has_row ? work_.rows : 1);
      const int end = lane() <= work_.rows ? tokens() - member_ : 0;
      unsigned stage = 0;
      ISOBIT_NO_UNROLL
      for (int first = first_token(); first < tokens(); first += stride()) {
        project(first, stage);
        platform::arrive(crew().projected);
        platform::await(crew().projected, stage);
        const float total = sum.total(stage);
        if (first < end) *target = total;
        target += apart;
        stage ^= 1;
      }
    }

   private:
    ISOBIT_DEVICE static int stride() { return static_cast<int>(kCrews * kTileTokens * gridDim.y); }
    [[nodiscard]] ISOBIT_DEVICE int tokens() const { return static_cast<int>(work_.tokens); }
    [[nodiscard]] ISOBIT_DEVICE int first_token() const {
      return static_cast<int>(crew_ * gridDim.y + blockIdx.y) * kTileTokens;
    }
    [[nodiscard]] ISOBIT_DEVICE bool exists() const {
      return static_cast<int>(blockIdx.x * kSliceChunks + member_) * kChunkColumns < work_.hidden;
    }
    // One that does not exist repeats the first, and then clears its sums.
    [[nodiscard]] ISOBIT_DEVICE int chunk() const {
      return exists() ? static_cast<int>(blockIdx.x) * kSliceChunks + member_ : 0;
    }
    [[nodiscard]] ISOBIT_DEVICE Crew& crew() const { return shared_.crews[crew_]; }

    // Lanes past the last token repeat it.
    ISOBIT_DEVICE void copy(int first, unsigned stage) {
      if (first >= tokens()) return;
      const InputRows& residual = work_.residual;
      const unsigned own = std::min(first + token(), tokens() - 1);
      const unsigned char* source =
          source_ + uint64_t{own} * static_cast<uint32_t>(residual.token_stride);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i, source += residual.stream_stride) {
        copies_.start_with_line(run_in(crew().tiles[stage], member_, i), source);
      }
    }

    ISOBIT_DEVICE void project(int first, unsigned stage) {
      ChunkSums& sums = crew().sums[stage][member_];
      copies_.template wait<1>();
      project_chunk<Format>(crew().tiles[stage], member_, shared_.weights[member_], sums,
                            [&] { copy(first + 2 * stride(), stage); });
      if (!exists()) clear(sums);
    }

    const PreWork& work_;
    Shared& shared_;
    const int crew_;
    const int member_;
    const unsigned char* const source_;
    platform::StagedCopies copies_;
  };
#endif

  ISOBIT_DEVICE static void run([[maybe_unused]] const Params& work,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    Team team(work, shared, own_team());
    team.start();
    team.project_tiles();
#endif
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
