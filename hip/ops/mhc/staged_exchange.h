// How a tile's chunks are summed, and its gates come from the whole cluster's sums. Each step is
// for one team. The orders to keep are those of the chunks and of the bins.
#pragma once

#include "ops/mhc/staged_storage.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <int kSlices>
class StagedExchange {
  using Storage = StagedStorage<kSlices>;
  // A token's sums in a slice come in fours. The one after the rows has its squares.
  static constexpr int kSquares = kGateRows / 4;

 public:
  ISOBIT_DEVICE StagedExchange(const StagedParams& params, Storage& shared)
      : params_(params), shared_(shared) {}

  // For one pair of the tile's tokens.
  ISOBIT_DEVICE void write_to_workspace(int tile, int pair) const {
    const PreWork& work = params_.pre;
    const int member = 2 * pair + lane() / 16;
    const int own = lane() / 8 % 2;
    const int four = lane() % 8;
    if (own >= kSlices || member >= params_.tokens_from(tile) || slice(own) >= work.slices())
      return;
    const Floats<4> sums = sum_chunks(tile, member, own, four);
    const int record = (StagedParams::first_token(tile) + member) * work.slices() + slice(own);
    if (4 * four < work.rows) {
      platform::store_vector(work.slice_sums + (record * work.rows + 4 * four),
                             __builtin_bit_cast(Vector, sums));
    }
    if (four == kSquares) {
      work.slice_squares[record] = squares_among(sums, member);
    }
  }

  // The sums that the gates need, to every block.
  ISOBIT_DEVICE void send(int tile) const {
    const int member = lane() % kTileTokens;
    const int own = lane() / kTileTokens % 2;
    const bool has_rows = lane() < kTeam / 2;
    const Floats<4> sums = sum_chunks(tile, member, own, has_rows ? 0 : kSquares);
    shared_.collected().reach(tile);
    // This block's gates show that all have sent for that tile. Each first waited as it does here,
    // and so has read the inbox of four tiles ago.
    shared_.gated().await(tile - 2);
    platform::Gate& gate = shared_.summed().of(tile);
    if (platform::is_elected()) {
      platform::arrive_and_expect(gate, senders() * kTileTokens * (sizeof(Vector) + sizeof(float)));
    }
    auto& inbox = shared_.inboxes[stage_of(tile)];
    const float squares = squares_among(sums, member);
    ISOBIT_NO_UNROLL
    for (unsigned block = 0; block < gridDim.x; ++block) {
      if (has_rows) {
        platform::send(block, inbox.rows[slice(own)][member], __builtin_bit_cast(Vector, sums),
                       gate);
      } else {
        platform::send(block, inbox.squares[slice(own)][member], squares, gate);
      }
    }
  }

  // A lane gives one token's gate for one stream, and sums four neighbouring bins of its squares.
  ISOBIT_DEVICE void receive(int tile, float scale, float base) const {
    const auto& inbox = shared_.inboxes[stage_of(tile)];
    // Lanes past the last token repeat it, which keeps their divisions off the slow path.
    const int member = std::min(lane() / kStreams, params_.tokens_from(tile) - 1);
    const int stream = lane() % kStreams;
    shared_.summed().await_sent(tile);
    float bins[kBins];
    float square_bins[4];
    const auto row_from = [&](unsigned slice) {
      return slice < senders() ? numerics::float_of(inbox.rows[slice][member].word[stream]) : 0;
    };
    const auto squares_from = [&](unsigned slice) {
      return slice < senders() ? inbox.squares[slice][member] : 0;
    };
    ISOBIT_UNROLL
    for (int b = 0; b < 4; ++b) square_bins[b] = squares_from(4 * stream + b);
    ISOBIT_UNROLL
    for (int b = 0; b < kBins; ++b) bins[b] = row_from(b);
    if (senders() > kBins) {
      ISOBIT_UNROLL
      for (int b = 0; b < 4; ++b) square_bins[b] += squares_from(kBins + 4 * stream + b);
      ISOBIT_UNROLL
      for (int b = 0; b < kBins; ++b) bins[b] += row_from(kBins + b);
    }
    // Bins that start at +0 differ from these only in never making -0.
    const float mix = mix_of(params_.pre, 0.F + device::sum_tree<kBins>(bins),
                             sum_lanes<kStreams>(device::sum_tree<4>(square_bins)));
    shared_.tiles[stage_of(tile)].tokens[lane() / kStreams].gates.word[stream] =
        numerics::bits_of(pre_of(params_.pre, __builtin_fmaf(mix, scale, base)));
    shared_.gated().reach(tile);
  }

 private:
  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  ISOBIT_DEVICE static int slice(int own) { return static_cast<int>(blockIdx.x) * kSlices + own; }
  ISOBIT_DEVICE static unsigned senders() { return gridDim.x * kSlices; }

  [[nodiscard]] ISOBIT_DEVICE Floats<4> sum_chunks(int tile, int member, int own, int four) const {
    const auto& first = shared_.sums[tile & 1][own * kSliceChunks];
    const float* start =
        four < kSquares ? &first.rows[member][4 * four] : &first.squares[member & 4];
    constexpr size_t kChunkFloats = sizeof first / sizeof(float);
    float terms[4][kSliceChunks];
    ISOBIT_UNROLL
    for (int c = 0; c < kSliceChunks; ++c) {
      const Floats<4> sums = floats_of(platform::load_aligned<Vector>(start + c * kChunkFloats));
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) terms[k][c] = sums.at[k];
    }
    Floats<4> sums;
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) sums.at[k] = device::sum_tree<kSliceChunks>(terms[k]);
    return sums;
  }

  // The squares of four tokens lie together.
  ISOBIT_DEVICE static float squares_among(const Floats<4>& sums, int member) {
    const float low = (member & 1) == 0 ? sums.at[0] : sums.at[1];
    const float high = (member & 1) == 0 ? sums.at[2] : sums.at[3];
    return (member & 2) == 0 ? low : high;
  }

  const StagedParams& params_;
  Storage& shared_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
