// A team's slice of one token of each tile. A lane copies, mixes, collapses and normalises the same
// run of columns, so it may refill its part of a stage as soon as it has collapsed it.
#pragma once

#include "ops/mhc/round_kernel.h"
#include "ops/mhc/staged_storage.h"
#include "platform/staging.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kSlices>
class StagedSlice {
  using Storage = StagedStorage<kSlices>;

 public:
  ISOBIT_DEVICE StagedSlice(const StagedParams& params, Storage& shared, int team)
      : params_(params),
        shared_(shared),
        own_slice_(team / kTileTokens),
        member_(team % kTileTokens),
        tiles_(slice() < params.pre.slices() ? tiles_below(static_cast<int>(params.pre.tokens))
                                             : 0) {}

  [[nodiscard]] ISOBIT_DEVICE int slice() const {
    return static_cast<int>(blockIdx.x) * kSlices + own_slice_;
  }
  [[nodiscard]] ISOBIT_DEVICE int token(int tile) const {
    return StagedParams::first_token(tile) + member_;
  }
  [[nodiscard]] ISOBIT_DEVICE bool exists(int tile) const { return tile < tiles_; }

  // For a sum that does not exist. A total of 0 would send the divisions down their slow path.
  [[nodiscard]] ISOBIT_DEVICE float filler() const { return slice() == 0 ? 1 : 0; }

  // A barrier must follow.
  ISOBIT_DEVICE void stage_norm_weights() {
    const PreWork& work = params_.pre;
    if (member_ != 0) return;
    const numerics::Rows row{const_cast<void*>(work.norm_weight), 0, work.norm_dtype};
    const auto bits = device::fetch_run<true>(row, column(), work.hidden - column());
    const device::Run weights = device::widen_run(bits, work.norm_dtype);
    ISOBIT_UNROLL
    for (int k = 0; k < device::kRun; ++k) {
      shared_.norm_weights[own_slice_][k / 4][lane()].word[k % 4] =
          numerics::bits_of(weights.at[k]);
    }
  }

  ISOBIT_DEVICE void copy(int tile) {
    if (!exists(tile)) return;
    const PostProblem& post = params_.post;
    const int64_t own = token(tile);
    if (has_columns()) {
      const InputRows& rows = post.residual;
      const unsigned char* source = rows.at(own, 0, column());
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i)
        copies_.start(run(tile, i), source + i * rows.stream_stride);
      if (params_.mixes) copies_.start(run(tile, kStreams), post.x.at(own, 0, column()));
    }
    if (params_.pre.pre_in != nullptr) {
      platform::sync_32_lanes();
      if (lane() == 0) {
        copies_.start(coefficients(tile)[Storage::kPreIn], params_.pre.pre_in + own * kStreams);
      }
    }
    if (params_.mixes && lane() < Storage::kPreIn) {
      copies_.start(coefficients(tile)[lane()],
                    lane() == Storage::kPost
                        ? post.post + own * kStreams
                        : post.comb + (own * kStreams + lane() - Storage::kComb) * kStreams);
    }
  }

  ISOBIT_DEVICE void end_copies() { copies_.end_group(); }

  // The tile after this one stays on its way. With mhc_post, the stage then holds `out`.
  ISOBIT_DEVICE void await_and_mix(int tile) {
    copies_.template wait<1>();
    if (!params_.mixes || !exists(tile)) return;
    platform::sync_32_lanes();
    if (!has_columns()) return;
    Vector streams[kStreams];
    read_streams(tile, streams);
    mix_streams<Format>(Vector(run(tile, kStreams)), streams, coefficients(tile)[Storage::kPost],
                        coefficients(tile) + Storage::kComb, streams);
    const OutputRows& out = params_.post.out;
    unsigned char* target = out.at(token(tile), 0, column());
    ISOBIT_UNROLL
    for (int j = 0; j < kStreams; ++j) {
      run(tile, j) = streams[j];
      platform::store_vector(target + j * out.stream_stride, streams[j]);
    }
  }

  // Writes the slice's sums to the workspace. A lane returns its row's, and the next the squares.
  ISOBIT_DEVICE float sum_chunks(int tile) const {
    if (!exists(tile)) return filler();
    const PreWork& work = params_.pre;
    const auto* chunks = &shared_.sums[tile & 1][own_slice_ * kSliceChunks];
    const Floats<4> steps[] = {floats_of(shared_.steps[own_slice_][0][lane()]),
                               floats_of(shared_.steps[own_slice_][1][lane()])};
    const bool has_row = lane() < kStagedRows;
    float terms[kSliceChunks];
    ISOBIT_UNROLL
    for (int c = 0; c < kSliceChunks; ++c) {
      const float* sum = has_row ? &chunks[c].rows[member_][lane()] : &chunks[c].squares[member_];
      terms[c] = *sum * steps[c / 4].at[c % 4];
    }
    const float sum = device::sum_tree<kSliceChunks>(terms);
    const int record = token(tile) * work.slices() + slice();
    if (lane() < work.rows) work.slice_sums[record * work.rows + lane()] = sum;
    if (lane() == kStagedRows) work.slice_squares[record] = sum;
    return sum;
  }

  [[nodiscard]] ISOBIT_DEVICE Floats<4> given_gates(int tile) const {
    return floats_of(coefficients(tile)[Storage::kPreIn]);
  }

  // Zeros where there is no token or no column.
  [[nodiscard]] ISOBIT_DEVICE Vector collapse(int tile, const Floats<4>& gates) const {
    if (!exists(tile) || !has_columns()) return {};
    Vector streams[kStreams];
    read_streams(tile, streams);
    return collapse_streams<Format>(streams, gates);
  }

  // Of the whole slice. Every lane gets it.
  ISOBIT_DEVICE static float sum_of_squares(const Vector& collapsed) {
    float chain = 0;
    ISOBIT_UNROLL
    for (const float value : unpack<Format>(collapsed).at)
      chain = __builtin_fmaf(value, value, chain);
    return sum_lanes<kTeam>(chain);
  }

  [[nodiscard]] ISOBIT_DEVICE Vector normalised(const Vector& collapsed, float rstd) const {
    const Floats<4> weights[] = {floats_of(shared_.norm_weights[own_slice_][0][lane()]),
                                 floats_of(shared_.norm_weights[own_slice_][1][lane()])};
    auto values = scaled(rstd, unpack<Format>(collapsed));
    ISOBIT_UNROLL
    for (int k = 0; k < kNormRunColumns; ++k) values.at[k] *= weights[k / 4].at[k % 4];
    return pack<Format, Vector>(values);
  }

  ISOBIT_DEVICE void write(int tile, const Vector& result, bool rounds) const {
    const PreWork& work = params_.pre;
    const bool has_run = exists(tile) && has_columns();
    if (has_run) platform::store_vector(work.layer_input.at(token(tile), 0, column()), result);
    if (rounds && token(tile) < work.rounded.count) {
      round_slice(work.rounded, token(tile), slice(), unpack<Format>(has_run ? result : Vector{}));
    }
  }

 private:
  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  [[nodiscard]] ISOBIT_DEVICE int tiles_below(int tokens) const {
    return ceil_div(tokens - token(0), token(1) - token(0));
  }
  [[nodiscard]] ISOBIT_DEVICE int column() const {
    return slice() * kSliceColumns + lane() * kNormRunColumns;
  }
  [[nodiscard]] ISOBIT_DEVICE bool has_columns() const { return column() < params_.pre.hidden; }

  [[nodiscard]] ISOBIT_DEVICE typename Storage::Token& place(int tile) const {
    return shared_.tiles[tile % unsigned{kTileStages}][member_];
  }
  [[nodiscard]] ISOBIT_DEVICE Vector& run(int tile, int line) const {
    return place(tile).lines[line][own_slice_ * kTeam + lane()];
  }
  [[nodiscard]] ISOBIT_DEVICE Vector* coefficients(int tile) const {
    return place(tile).coefficients[own_slice_];
  }

  ISOBIT_DEVICE void read_streams(int tile, Vector (&streams)[kStreams]) const {
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) streams[i] = run(tile, i);
  }

  const StagedParams& params_;
  Storage& shared_;
  const int own_slice_;
  const int member_;
  const int tiles_;  // In which this team has a token.
  platform::StagedCopies copies_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
