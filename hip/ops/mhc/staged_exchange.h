// How a cluster's teams get a token's gates and its norm's factor from each other's sums.
//
// In each round every team sends to every block, and it receives one round before it sends the
// next. So when a round has arrived, all have read the round before, and two inboxes are enough.
// The order to keep is that of the bins.
#pragma once

#include "ops/mhc/staged_storage.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <int kSlices>
class StagedExchange {
  using Storage = StagedStorage<kSlices>;
  static constexpr int kWords = Storage::kMessageWords;
  static_assert(2 * platform::kMaxClusterBlocks == kTeam && 4 * kWords == kTeam);

 public:
  struct Received {
    Floats<4> gates;
    float rstd;
  };

  // By every thread of the cluster. The places of slices that no block has stay zeros.
  ISOBIT_DEVICE static void set_up(Storage& shared) {
    if (threadIdx.x < 2) platform::set_up(shared.arrivals[threadIdx.x], 1);
    const unsigned member = threadIdx.x / kTeam % kTileTokens;
    const unsigned slice = threadIdx.x / (kTeam * kTileTokens) * kBins + threadIdx.x % kTeam / 2;
    if (slice >= gridDim.x * kSlices) {
      for (auto& inbox : shared.inbox) inbox[member][place_of(slice)][threadIdx.x % 2] = {};
    }
    platform::sync_cluster();
  }

  // A barrier must follow.
  ISOBIT_DEVICE StagedExchange(const PreWork& work, Storage& shared, int team)
      : work_(work), shared_(shared), member_(team % kTileTokens) {
    if (threadIdx.x >= kWords) return;
    using numerics::bits_of;
    const bool for_mix = threadIdx.x < kStreams;
    shared.constants[threadIdx.x] = {
        {bits_of(static_cast<float>(for_mix ? kStreams * work.hidden : work.hidden)),
         bits_of(for_mix ? work.rms_eps : work.norm_eps), bits_of(work.scale[0]),
         bits_of(work.base[threadIdx.x % kStreams])}};
  }

  // `sum` is what StagedSlice::sum_chunks gave. Two lanes write to each block.
  ISOBIT_DEVICE void send(int round, int slice, float sum, float norm_squares) const {
    platform::Gate& gate = shared_.arrivals[round & 1];
    if (threadIdx.x == 0) {
      platform::arrive_and_expect(gate, gridDim.x * kSlices * kTileTokens * kWords * 4);
    }
    const unsigned half = threadIdx.x % 2;
    const unsigned block = threadIdx.x % kTeam / 2;
    Vector words;
    ISOBIT_UNROLL
    for (int k = 0; k < kStreams; ++k) {
      words.word[k] = numerics::bits_of(platform::shuffle<kTeam>(sum, half == 0 ? k : kStagedRows));
    }
    if (half == 1) words.word[Storage::kNormSquares % 4] = numerics::bits_of(norm_squares);
    if (block < gridDim.x) {
      platform::send(block, shared_.inbox[round & 1][member_][place_of(slice)][half], words, gate);
    }
  }

  // Eight lanes take a message's words, and sum four neighbouring bins. The first four words then
  // become mixes and the others the norm's factor, by one root and one division.
  [[nodiscard]] ISOBIT_DEVICE Received receive(int round) const {
    platform::await_sent(shared_.arrivals[round & 1], round >> 1 & 1);
    const unsigned word = threadIdx.x % kWords;
    const auto* messages = &shared_.inbox[round & 1][member_][threadIdx.x % kTeam / kWords];
    float bins[4] = {};
    ISOBIT_UNROLL
    for (int k = 0; k < 4 * kSlices; ++k) {
      bins[k % 4] += numerics::float_of(messages[4 * k][word / 4].word[word % 4]);
    }
    float total = device::sum_tree<4>(bins);
    total += platform::shuffle_xor<kTeam>(total, kWords);
    total += platform::shuffle_xor<kTeam>(total, 2 * kWords);

    const Floats<4> constants = floats_of(shared_.constants[word]);
    const auto& [count, eps, scale, base] = constants.at;
    const float squares = platform::shuffle<kTeam>(total, Storage::kSquares + word / kStreams);
    const float quotient = (word < kStreams ? total : 1.F) / __builtin_sqrtf(squares / count + eps);
    const float gate = pre_of(work_, __builtin_fmaf(word < kStreams ? quotient : 0, scale, base));
    Received received{{}, platform::shuffle<kTeam>(quotient, kStreams)};
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) received.gates.at[i] = platform::shuffle<kTeam>(gate, i);
    return received;
  }

 private:
  // The four messages that a team reads at once are neighbours.
  ISOBIT_DEVICE static unsigned place_of(unsigned slice) {
    return slice / kBins * kBins + slice % 4 * 4 + slice / 4 % 4;
  }

  const PreWork& work_;
  Storage& shared_;
  const int member_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
