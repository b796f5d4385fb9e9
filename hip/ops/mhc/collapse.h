// The collapse and its RMSNorm for four streams. A lane owns one run of the norm in each of its
// team's slices. The orders to keep are those of a run, of the pairs of runs, and of the bins.
#pragma once

#include <algorithm>

#include "device/runs.h"
#include "ops/mhc/steps.h"
#include "platform/prefetch.h"
#include "platform/staging.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// With a slice in each lane, this needs few registers.
ISOBIT_DEVICE Floats<4> collapse_gates(const PreProblem& problem, int64_t token) {
  const unsigned row = threadIdx.x % kStreams;
  const float scale = problem.scale[0];
  const float base = problem.base[row];
  Floats<4> sums{};
  float squares = 0;
  ISOBIT_NO_UNROLL
  for (int slice = static_cast<int>(threadIdx.x % kBins); slice < problem.slices();
       slice += kBins) {
    const int64_t record = token * problem.slices() + slice;
    const Floats<4> loaded =
        floats_of(platform::load_aligned<Vector>(problem.slice_sums + record * problem.rows));
    squares += problem.slice_squares[record];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) sums.at[i] += loaded.at[i];
  }
  float own = 0;
  ISOBIT_UNROLL
  for (unsigned i = 0; i < kStreams; ++i) {
    const float total = sum_lanes<kBins>(sums.at[i]);
    own = i == row ? total : own;
  }
  const float mix = mix_of(problem, own, sum_lanes<kBins>(squares));
  const float gate = pre_of(problem, __builtin_fmaf(mix, scale, base));
  Floats<4> gates;
  ISOBIT_UNROLL
  for (int i = 0; i < kStreams; ++i) gates.at[i] = platform::shuffle<kStreams>(gate, i);
  return gates;
}

// A lane's runs in kSlices slices of one token, kSpacing slices apart. Past H they are zeros.
template <class Format, int kSlices, int kSpacing,
          platform::Reuse kReuse = platform::Reuse::kLikely>
class LayerRuns {
  static_assert(device::kPerVector<Format> == kNormRunColumns);

 public:
  ISOBIT_DEVICE LayerRuns(const PreProblem& problem, int64_t token)
      : problem_(problem), token_(token) {}

  ISOBIT_DEVICE void move_to(int first_slice) {
    column_ = first_slice * kSliceColumns + static_cast<int>(threadIdx.x % kTeam) * kNormRunColumns;
  }

  // Asks for the gates while the loads are in flight.
  template <class GetGates>
  ISOBIT_DEVICE void collapse(const GetGates& get_gates) {
    Vector streams[kSlices][kStreams];
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) {
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) streams[s][i] = load(problem_.residual, i, s);
    }
    const Floats<4> gates = get_gates();
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) runs_[s] = collapse_streams<Format>(streams[s], gates);
  }

  ISOBIT_DEVICE void read_back() {
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) runs_[s] = load(problem_.layer_input, 0, s);
  }

  ISOBIT_DEVICE void store() const {
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) {
      if (exists(s)) platform::store_vector<kReuse>(place(problem_.layer_input, 0, s), runs_[s]);
    }
  }

  // Of the whole slice. Every lane of the team gets it.
  [[nodiscard]] ISOBIT_DEVICE float sum_of_squares(int s) const {
    const float chain = squares_of_run<Format>(runs_[s]);
    return sum_lanes<kTeam>(exists(s) ? chain : 0.F);
  }

  [[nodiscard]] ISOBIT_DEVICE device::RunBits norm_weights(int s) const {
    const auto* vectors = static_cast<const Vector*>(problem_.norm_weight);
    const unsigned run = exists(s) ? static_cast<unsigned>(column_ + s * kStride) / 8 : 0;
    if (problem_.norm_dtype != ISOBIT_F32) return {vectors[run]};
    return {vectors[2 * run], vectors[2 * run + 1]};
  }

  ISOBIT_DEVICE void normalise(int s, float rstd, const device::RunBits& weights) {
    runs_[s] = normalise_run<Format>(runs_[s], rstd, widen(weights));
  }

 private:
  static constexpr int kStride = kSpacing * kSliceColumns;

  [[nodiscard]] ISOBIT_DEVICE bool exists(int s) const {
    return column_ + s * kStride < problem_.hidden;
  }

  template <class Byte>
  [[nodiscard]] ISOBIT_DEVICE Byte* place(const Rows<Byte>& rows, int stream, int s) const {
    return rows.at(token_, stream, column_) + 2 * kStride * s;
  }

  template <class Byte>
  [[nodiscard]] ISOBIT_DEVICE Vector load(const Rows<Byte>& rows, int stream, int s) const {
    return exists(s) ? platform::load_vector<kReuse>(place(rows, stream, s)) : Vector{};
  }

  [[nodiscard]] ISOBIT_DEVICE Floats<kNormRunColumns> widen(const device::RunBits& bits) const {
    if (problem_.norm_dtype != ISOBIT_F32) return unpack<Format>(bits.low);
    return __builtin_bit_cast(Floats<kNormRunColumns>, bits);
  }

  const PreProblem& problem_;
  int64_t token_;
  int column_ = 0;
  Vector runs_[kSlices] = {};
};

ISOBIT_DEVICE void prefetch_slices(const PreProblem& problem, int64_t token, int first, int count) {
  const int column = first * kSliceColumns;
  if (threadIdx.x % kTeam != 0) return;
  const auto bytes = 2U * std::min(count * kSliceColumns, problem.hidden - column);
  ISOBIT_UNROLL
  for (int i = 0; i < kStreams; ++i) {
    platform::prefetch_to_l2(problem.residual.at(token, i, column), bytes);
  }
}

// One team does a whole token, with no barrier, and sends ahead for the slices that it reads next.
// Lane b keeps bin b.
template <class Format>
ISOBIT_DEVICE void collapse_in_team(const PreProblem& problem, int64_t token) {
  constexpr int kSlices = 4;
  const bool has_norm = problem.norm_weight != nullptr;
  LayerRuns<Format, kSlices, 1, platform::Reuse::kNone> runs(problem, token);
  Floats<4> gates{};
  float bin = 0;
  ISOBIT_NO_UNROLL
  for (int slice = 0; slice < problem.slices(); slice += kSlices) {
    runs.move_to(slice);
    if (slice + kSlices < problem.slices())
      prefetch_slices(problem, token, slice + kSlices, kSlices);
    runs.collapse([&] { return slice == 0 ? gates = collapse_gates(problem, token) : gates; });
    runs.store();
    if (!has_norm) continue;
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) {
      const float squares = runs.sum_of_squares(s);
      if ((slice + s) % kBins == static_cast<int>(threadIdx.x % kBins)) bin += squares;
    }
  }
  if (!has_norm) return;
  const float rstd = norm_factor(problem, sum_lanes<kBins>(bin));
  ISOBIT_NO_UNROLL
  for (int slice = 0; slice < problem.slices(); slice += kSlices) {
    runs.move_to(slice);
    runs.read_back();
    ISOBIT_UNROLL
    for (int s = 0; s < kSlices; ++s) runs.normalise(s, rstd, runs.norm_weights(s));
    runs.store();
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
