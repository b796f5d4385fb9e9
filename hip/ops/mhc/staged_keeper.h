// A keeper's two slices of each tile, from their copy to their norm. A lane has one run of each.
// The orders to keep are those of a run, of the pairs of runs, and of the bins.
#pragma once

#include "ops/mhc/round_kernel.h"
#include "ops/mhc/staged_storage.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kSlices>
class StagedKeeper {
  using Storage = StagedStorage<kSlices>;
  static constexpr int kTokens = 2 / kSlices;

 public:
  using Runs = Vector[2];

  ISOBIT_DEVICE StagedKeeper(const StagedParams& params, Storage& shared, int keeper)
      : params_(params), shared_(shared), first_member_(keeper * kTokens) {}

  // What does not exist keeps whatever the stage held. The first call takes the kernel's turn, as
  // late as it can. All lanes work out the addresses, which the copy engine wants to be uniform.
  ISOBIT_DEVICE void copy(int tile) const {
    const PostProblem& post = params_.post;
    const int start = static_cast<int>(blockIdx.x) * kSlices * kSliceColumns;
    const uint32_t bytes = 2 * std::min(params_.pre.hidden - start, kSlices * kSliceColumns);
    const int count = std::clamp(params_.tokens_from(tile) - first_member_, 0, int{kTokens});
    const int64_t first = StagedParams::first_token(tile) + first_member_;
    auto& stage = shared_.tiles[stage_of(tile)];
    platform::Gate& gate = shared_.filled().of(tile);
    const float* pre_in = kSlices > 1 ? params_.pre.pre_in : nullptr;
    const uint32_t more = (params_.mixes ? bytes + sizeof(Vector) + sizeof stage.comb[0] : 0) +
                          (pre_in != nullptr ? sizeof(Vector) : 0);
    const unsigned char* source = post.residual.at(first, 0, start);
    platform::sync_32_lanes();
    const bool leads = platform::is_elected();
    if (leads) platform::arrive_and_expect(gate, count * (kStreams * bytes + more));
    if (tile == 0) platform::take_turn();
    const auto fetch = [&](void* target, const void* from, uint32_t size) {
      if (leads) platform::start_bulk_copy(target, from, size, gate);
    };
    // The same fence orders the mixed streams before a copy.
    if (params_.mixes) platform::show_to_matrix_unit();
    ISOBIT_UNROLL
    for (int k = 0; k < kTokens && k < count; ++k) {
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        fetch(stage.tokens[first_member_ + k].lines[i],
              source + k * post.residual.token_stride + i * post.residual.stream_stride, bytes);
      }
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kTokens && k < count && more != 0; ++k) {
      auto& held = stage.tokens[first_member_ + k];
      const int64_t own = first + k;
      if (pre_in != nullptr) fetch(&held.gates, pre_in + own * kStreams, sizeof(Vector));
      if (!params_.mixes) continue;
      fetch(held.lines[kStreams], post.x.at(own, 0, start), bytes);
      fetch(&held.post, post.post + own * kStreams, sizeof(Vector));
      fetch(stage.comb[first_member_ + k], post.comb + own * kStreams * kStreams,
            sizeof stage.comb[0]);
    }
  }

  // For one of the block's slices, by a team that has time before the first tile is projected.
  ISOBIT_DEVICE static void stage_norm_weights(const PreWork& work, Storage& shared, int own) {
    const numerics::Rows row{const_cast<void*>(work.norm_weight), 0, work.norm_dtype};
    const auto bits = device::fetch_run<true>(row, column(own), work.hidden - column(own));
    const device::Run weights = device::widen_run(bits, work.norm_dtype);
    ISOBIT_UNROLL
    for (int k = 0; k < device::kRun; ++k) {
      shared.norm_weights[own][k / 4][lane()].word[k % 4] = numerics::bits_of(weights.at[k]);
    }
  }

  // For a kernel that does not collapse.
  ISOBIT_DEVICE void write_mixed(int tile, int own) const {
    Vector streams[kStreams];
    if (has_run(tile, own)) take_streams(tile, own, streams);
  }

  // Gives zeros where there is no run.
  [[nodiscard]] ISOBIT_DEVICE Vector collapse(int tile, int own) const {
    if (!has_run(tile, own)) return {};
    Vector streams[kStreams];
    take_streams(tile, own, streams);
    const Vector gates = shared_.tiles[stage_of(tile)].tokens[member(own)].gates;
    return collapse_streams<Format>(streams, floats_of(gates));
  }

  // Every other lane ends with one slice's sum, and sends it to a block.
  ISOBIT_DEVICE void start_norm(int tile, const Runs& runs) const {
    static_assert(kSlices == 2 && 2 * platform::kMaxClusterBlocks == kTeam);
    platform::Gate& gate = shared_.norm_summed().of(tile);
    if (first_member_ == 0 && lane() == 0) {
      platform::arrive_and_expect(gate, senders() * kTileTokens * sizeof(float));
    }
    const float chains[] = {squares_of_run<Format>(runs[0]), squares_of_run<Format>(runs[1])};
    const int own = lane() % 2;
    float squares = own == 0 ? chains[0] : chains[1];
    squares += platform::shuffle_xor<kTeam>(own == 0 ? chains[1] : chains[0], 1);
    ISOBIT_UNROLL
    for (int distance = 2; distance < kTeam; distance *= 2) {
      squares += platform::shuffle_xor<kTeam>(squares, distance);
    }
    const unsigned block = lane() / 2;
    if (block < gridDim.x) platform::send(block, inbox(tile)[slice(own)], squares, gate);
  }

  ISOBIT_DEVICE void normalise(int tile, Runs& runs) const {
    shared_.norm_summed().await_sent(tile);
    if (first_member_ >= params_.tokens_from(tile)) return;
    const float rstd = norm_factor_of_slices(params_.pre, inbox(tile), senders());
    ISOBIT_UNROLL
    for (int own = 0; own < 2; ++own) {
      const device::RunBits weights{shared_.norm_weights[own][0][lane()],
                                    shared_.norm_weights[own][1][lane()]};
      runs[own] = normalise_run<Format>(runs[own], rstd, __builtin_bit_cast(device::Run, weights));
    }
  }

  ISOBIT_DEVICE void write(int tile, int own, const Vector& run) const {
    if (!has_run(tile, own)) return;
    platform::store_vector(params_.pre.layer_input.at(token(tile, own), 0, column(own)), run);
  }

  ISOBIT_DEVICE void round(int tile, const Runs& runs) const {
    if (token(tile, 0) >= params_.pre.rounded.count) return;
    Vector& waiting = shared_.waiting[first_member_][lane()];
    waiting = has_run(tile, 1) ? Vector(runs[1]) : Vector{};
    Vector run = has_run(tile, 0) ? Vector(runs[0]) : Vector{};
    ISOBIT_NO_UNROLL
    for (int own = 0; own < 2; ++own, run = waiting) {
      round_slice(params_.pre.rounded, token(tile, own), slice(own), unpack<Format>(run));
    }
  }

 private:
  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  ISOBIT_DEVICE static unsigned senders() { return gridDim.x * kSlices; }
  ISOBIT_DEVICE static int slice(int own) {
    return static_cast<int>(blockIdx.x) * kSlices + own % kSlices;
  }
  ISOBIT_DEVICE static int column(int own) {
    return slice(own) * kSliceColumns + lane() * kNormRunColumns;
  }
  [[nodiscard]] ISOBIT_DEVICE int member(int own) const { return first_member_ + own / kSlices; }
  [[nodiscard]] ISOBIT_DEVICE int token(int tile, int own) const {
    return StagedParams::first_token(tile) + member(own);
  }
  [[nodiscard]] ISOBIT_DEVICE bool has_run(int tile, int own) const {
    return member(own) < params_.tokens_from(tile) && column(own) < params_.pre.hidden;
  }
  [[nodiscard]] ISOBIT_DEVICE float* inbox(int tile) const {
    return shared_.norm_squares[tile & 1][first_member_];
  }

  // With mhc_post, the stage holds `out`, which this also writes.
  ISOBIT_DEVICE void take_streams(int tile, int own, Vector (&streams)[kStreams]) const {
    const auto& held = shared_.tiles[stage_of(tile)].tokens[member(own)];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) streams[i] = held.lines[i][own % kSlices * kTeam + lane()];
    if (params_.mixes) store_streams(params_.post.out, token(tile, own), column(own), streams);
  }

  const StagedParams& params_;
  Storage& shared_;
  const int first_member_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
