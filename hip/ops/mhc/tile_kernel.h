// `projection = grid` for a few tokens in one launch, with mhc_post before it, for four streams.
//
// A cluster owns one tile of eight tokens, and each of its blocks one slice. A worker owns a token
// to read, mix, sum, collapse and normalise it, and a chunk to project it. The blocks send each
// other their sums. In block k, one more team writes the gates of token k.
// The orders to keep are those of a run, of the pairs of runs, and of the bins.
#pragma once

#include "device/runs.h"
#include "ops/mhc/chunk_weights.h"
#include "ops/mhc/gates.h"
#include "ops/mhc/users.h"
#include "platform/cluster.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

struct TileParams {
  PostProblem post;
  PreWork pre;
  bool mixes;  // mhc_post comes first.
};

template <class Format>
struct TileKernel {
  static constexpr int kWorkers = kSliceChunks;
  static constexpr int kMostSlices = platform::kMaxClusterBlocks;
  static constexpr int kThreads = (kWorkers + 1) * kTeam;
  static constexpr int kMinBlocks = 2;
  static constexpr bool kTakesOwnTurn = true;
  using Users = TileUsers;
  using Params = TileParams;
  static_assert(kSliceChunks == kTileTokens && 2 * platform::kMaxClusterBlocks == kTeam);

  // What each slice has summed for a token. Rows past `pre`'s go only to the block that needs them.
  struct Inbox {
    Vector rows[kMostSlices][kGateRows / 4];
    float squares[kMostSlices];
    float norm_squares[kMostSlices];

    [[nodiscard]] ISOBIT_DEVICE TokenSums sums() const {
      return {reinterpret_cast<const float*>(rows), squares};
    }
  };

  struct Shared {
    TokenSlice tile[kTileTokens];
    SharedWeights weights[kSliceChunks];
    ChunkSums sums[kSliceChunks];
    Inbox inboxes[kTileTokens];
    platform::Gate summed;
    platform::Gate norm_summed;
  };

#if ISOBIT_BULK_COPY
  ISOBIT_DEVICE static int first_token() { return static_cast<int>(blockIdx.y) * kTileTokens; }
  ISOBIT_DEVICE static int own_tokens(const PreWork& work) {
    return std::min(static_cast<int>(work.tokens) - first_token(), int{kTileTokens});
  }

  class Worker : ChunkLane {
   public:
    ISOBIT_DEVICE Worker(const Params& params, Shared& shared, int team)
        : params_(params), work_(params.pre), shared_(shared), member_(team) {}

    ISOBIT_DEVICE void run() const {
      const bool has_chunk = chunk() * kChunkColumns < work_.hidden;
      const bool has_token = member_ < own_tokens(work_);
      if (!work_.packed_is_ready) platform::take_turn();
      if (has_chunk) {
        ChunkWeights<> weights(work_.packed, chunk());
        weights.load();
        weights.stage(shared_.weights[member_]);
      }
      const unsigned char* source = params_.post.residual.at(own_token(), 0, column());
      platform::await_shared_gates();
      platform::take_turn();
      if (has_token && has_run()) read_token(source);
      __syncthreads();
      // Lanes past the last token work on whatever its place holds, and nothing reads their sums.
      if (has_chunk) {
        project_chunk<Format>(shared_.tile, member_, shared_.weights[member_],
                              shared_.sums[member_], [] {});
      } else {
        clear(shared_.sums[member_]);
      }
      __syncthreads();
      if (!has_token) return;
      send_sums();
      write_layer_input();
    }

   private:
    ISOBIT_DEVICE static int slice() { return static_cast<int>(blockIdx.x); }
    [[nodiscard]] ISOBIT_DEVICE int chunk() const { return slice() * kSliceChunks + member_; }
    [[nodiscard]] ISOBIT_DEVICE int own_token() const { return first_token() + member_; }
    [[nodiscard]] ISOBIT_DEVICE int column() const {
      return slice() * kSliceColumns + lane() * kNormRunColumns;
    }
    [[nodiscard]] ISOBIT_DEVICE bool has_run() const { return column() < work_.hidden; }

    ISOBIT_DEVICE void read_token(const unsigned char* source) const {
      const PostProblem& post = params_.post;
      Vector streams[kStreams];
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i, source += post.residual.stream_stride) {
        streams[i] = platform::load_aligned<Vector>(source);
      }
      if (params_.mixes) mix(streams);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) shared_.tile[member_].lines[i][lane()] = streams[i];
    }

    ISOBIT_DEVICE void mix(Vector (&streams)[kStreams]) const {
      const PostProblem& post = params_.post;
      const auto x = platform::load_aligned<Vector>(post.x.at(own_token(), 0, column()));
      const auto gates = platform::load_aligned<Vector>(post.post + own_token() * kStreams);
      Vector comb[kStreams];
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        comb[i] =
            platform::load_aligned<Vector>(post.comb + (own_token() * kStreams + i) * kStreams);
      }
      mix_streams<Format>(x, streams, gates, comb, streams);
      store_streams(post.out, own_token(), column(), streams);
    }

    // A lane sums a row, or the squares. Then half of the lanes send a block the rows of `pre`, and
    // the others send one the squares.
    ISOBIT_DEVICE void send_sums() const {
      Inbox& inbox = shared_.inboxes[member_];
      const float total = SliceSum(shared_.sums, member_, lane(), kGateRows).total();
      if (lane() >= kStreams && lane() < work_.rows) {
        platform::send(member_, reinterpret_cast<float*>(inbox.rows[slice()])[lane()], total,
                       shared_.summed);
      }
      Vector rows;
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        rows.word[i] = numerics::bits_of(platform::shuffle<kTeam>(total, i));
      }
      const float squares = platform::shuffle<kTeam>(total, kGateRows);
      const unsigned block = lane() % platform::kMaxClusterBlocks;
      if (block < gridDim.x && lane() < platform::kMaxClusterBlocks) {
        platform::send(block, inbox.rows[slice()][0], rows, shared_.summed);
      } else if (block < gridDim.x) {
        platform::send(block, inbox.squares[slice()], squares, shared_.summed);
      }
      platform::sync_32_lanes();  // No lane may wait for what another has yet to send.
    }

    ISOBIT_DEVICE void write_layer_input() const {
      const bool has_norm = work_.norm_weight != nullptr;
      device::RunBits norm_weights{};
      if (has_norm) {
        const numerics::Rows row{const_cast<void*>(work_.norm_weight), 0, work_.norm_dtype};
        norm_weights = device::fetch_run<true>(row, column(), work_.hidden - column());
      }
      Vector streams[kStreams];
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) streams[i] = shared_.tile[member_].lines[i][lane()];
      const auto await_sums = [&] { platform::await_sent(shared_.summed, 0); };
      float own = 0;
      if (work_.pre_in != nullptr) {
        own = work_.pre_in[own_token() * kStreams + lane() % kStreams];
        await_sums();  // The block must not end before they come.
      } else {
        own = pre_of_stream<kGateRows>(work_, shared_.inboxes[member_].sums(), await_sums);
      }
      Floats<4> pre;
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) pre.at[i] = platform::shuffle<kStreams>(own, i);
      Vector run = has_run() ? collapse_streams<Format>(streams, pre) : Vector{};
      if (has_norm) run = normalised(run, device::widen_run(norm_weights, work_.norm_dtype));
      if (has_run()) platform::store_vector(work_.layer_input.at(own_token(), 0, column()), run);
    }

    [[nodiscard]] ISOBIT_DEVICE Vector normalised(const Vector& run,
                                                  const device::Run& weights) const {
      float* inbox = shared_.inboxes[member_].norm_squares;
      const float squares = sum_lanes<kTeam>(squares_of_run<Format>(run));
      if (static_cast<unsigned>(lane()) < gridDim.x) {
        platform::send(lane(), inbox[slice()], squares, shared_.norm_summed);
      }
      platform::sync_32_lanes();
      platform::await_sent(shared_.norm_summed, 0);
      return normalise_run<Format>(run, norm_factor_of_slices(work_, inbox, work_.slices()),
                                   weights);
    }

    const Params& params_;
    const PreWork& work_;
    Shared& shared_;
    const int member_;
  };

  ISOBIT_DEVICE static bool has_gates(const PreWork& work) {
    return !work.is_head() && static_cast<int>(blockIdx.x) < own_tokens(work);
  }

  ISOBIT_DEVICE static void expect_sums(const PreWork& work, Shared& shared) {
    const int tokens = own_tokens(work);
    const int floats = tokens * (kStreams + 1) + (has_gates(work) ? work.rows - kStreams : 0);
    platform::set_up(shared.summed, 1);
    platform::set_up(shared.norm_summed, 1);
    platform::arrive_and_expect(shared.summed, work.slices() * floats * sizeof(float));
    platform::arrive_and_expect(shared.norm_summed, work.slices() * tokens * sizeof(float));
  }

  ISOBIT_DEVICE static void write_gates(const PreWork& work, Shared& shared) {
    const auto member = static_cast<int>(blockIdx.x % kTileTokens);
    const TokenGates gates(work, first_token() + member, shared.inboxes[member].sums());
    const auto pass_workers_barriers = [] {
      __syncthreads();
      __syncthreads();
    };
    platform::await_shared_gates();
    platform::take_turn();
    if (!has_gates(work)) return pass_workers_barriers();
    gates.write([&] {
      pass_workers_barriers();
      platform::await_sent(shared.summed, 0);
    });
  }
#endif

  ISOBIT_DEVICE static void run([[maybe_unused]] const Params& params,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    const int team = own_team();
    if (threadIdx.x == kWorkers * kTeam) expect_sums(params.pre, shared);
    platform::share_gates();
    if (team < kWorkers) {
      Worker(params, shared, team).run();
    } else {
      write_gates(params.pre, shared);
    }
#endif
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
