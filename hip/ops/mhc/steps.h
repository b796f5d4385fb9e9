// The steps of the mHC sequences that several kernels take, so that each is written once.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/trees.h"
#include "device/vectors.h"
#include "numerics/exp.h"
#include "ops/mhc/problems.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

using device::add_scaled, device::Floats, device::floats_of, device::pack, device::scaled,
    device::sum_lanes, device::unpack, device::Vector;

// The number of streams that the tuned kernels are written for.
inline constexpr int kStreams = 4;
inline constexpr int kGateRows = projection_rows(kStreams);

// Threads that exchange values and wait for each other: a wave, or half of a 64-wide one.
inline constexpr int kTeam = 32;

// The exchange tells the compiler that a team does not diverge.
ISOBIT_DEVICE int own_team() {
  return platform::shuffle<kTeam>(static_cast<int>(threadIdx.x / kTeam), 0);
}

// mhc_post for one run of columns. comb[i] holds what stream i gives to each stream.
template <class Format, class Words>
ISOBIT_DEVICE void mix_streams(const Words& x, const Words (&residual)[kStreams],
                               const Vector& post, const Vector* comb, Words (&out)[kStreams]) {
  Floats<sizeof(Words) / 2> sums[kStreams];
  const auto sublayer = unpack<Format>(x);
  const Floats<4> gates = floats_of(post);
  ISOBIT_UNROLL
  for (int j = 0; j < kStreams; ++j) sums[j] = scaled(gates.at[j], sublayer);
  ISOBIT_UNROLL
  for (int i = 0; i < kStreams; ++i) {
    const auto stream = unpack<Format>(residual[i]);
    const Floats<4> shares = floats_of(comb[i]);
    ISOBIT_UNROLL
    for (int j = 0; j < kStreams; ++j) add_scaled(sums[j], shares.at[j], stream);
  }
  ISOBIT_UNROLL
  for (int j = 0; j < kStreams; ++j) out[j] = pack<Format, Words>(sums[j]);
}

ISOBIT_DEVICE void store_streams(const OutputRows& out, int token, int column,
                                 const Vector (&streams)[kStreams]) {
  unsigned char* target = out.at(token, 0, column);
  ISOBIT_UNROLL
  for (int j = 0; j < kStreams; ++j, target += out.stream_stride) {
    platform::store_vector(target, streams[j]);
  }
}

template <class Format, class Words>
ISOBIT_DEVICE Words collapse_streams(const Words (&streams)[kStreams], const Floats<4>& pre) {
  auto sums = scaled(pre.at[0], unpack<Format>(streams[0]));
  ISOBIT_UNROLL
  for (int i = 1; i < kStreams; ++i) add_scaled(sums, pre.at[i], unpack<Format>(streams[i]));
  return pack<Format, Words>(sums);
}

// A token's total for a row of the projection. The row after the last is the sum of squares.
ISOBIT_DEVICE float sum_slices(const PreProblem& problem, int64_t token, int row) {
  const int slices = problem.slices();
  const bool squares = row >= problem.rows;
  const int stride = squares ? 1 : problem.rows;
  const float* sums =
      (squares ? problem.slice_squares : problem.slice_sums + row) + token * slices * stride;
  float bins[kBins] = {};
  ISOBIT_NO_UNROLL
  for (int first = 0; first < slices; first += kBins) {
    float loaded[kBins];
    ISOBIT_UNROLL
    for (int b = 0; b < kBins; ++b) loaded[b] = first + b < slices ? sums[(first + b) * stride] : 0;
    ISOBIT_UNROLL
    for (int b = 0; b < kBins; ++b) bins[b] += loaded[b];
  }
  return device::sum_tree<kBins>(bins);
}

ISOBIT_DEVICE float root_mean(float squares, int count, float eps) {
  return __builtin_sqrtf(squares / static_cast<float>(count) + eps);
}

ISOBIT_DEVICE float mix_of(const PreProblem& problem, float sum, float squares) {
  return sum / root_mean(squares, problem.streams * problem.hidden, problem.rms_eps);
}

ISOBIT_DEVICE float norm_factor(const PreProblem& problem, float squares) {
  return 1.F / root_mean(squares, problem.hidden, problem.norm_eps);
}

// From the sums of up to 32 slices, by a team.
ISOBIT_DEVICE float norm_factor_of_slices(const PreProblem& problem, const float* squares,
                                          unsigned slices) {
  float bin = 0;
  ISOBIT_UNROLL
  for (unsigned round = 0; round < 2; ++round) {
    const unsigned slice = round * kBins + threadIdx.x % kBins;
    if (slice < slices) bin += squares[slice];
  }
  return norm_factor(problem, sum_lanes<kBins>(bin));
}

// One chain of the norm's sum.
template <class Format>
ISOBIT_DEVICE float squares_of_run(const Vector& run) {
  const auto values = unpack<Format>(run);
  float chain = 0;
  ISOBIT_UNROLL
  for (const float value : values.at) chain = __builtin_fmaf(value, value, chain);
  return chain;
}

template <class Format>
ISOBIT_DEVICE Vector normalise_run(const Vector& run, float rstd,
                                   const Floats<kNormRunColumns>& weights) {
  auto values = scaled(rstd, unpack<Format>(run));
  ISOBIT_UNROLL
  for (int k = 0; k < kNormRunColumns; ++k) values.at[k] *= weights.at[k];
  return pack<Format, Vector>(values);
}

// Which of `scale`'s entries a row takes.
ISOBIT_DEVICE int part_of(int row, int streams) { return row < 2 * streams ? row / streams : 2; }

ISOBIT_DEVICE float pre_of(const PreProblem& problem, float logit) {
  return numerics::sigmoid(logit) + problem.hc_eps;
}

ISOBIT_DEVICE float post_of(const PreProblem& problem, float logit) {
  return problem.post_mult * numerics::sigmoid(logit);
}

// Calls body(BF16{}) or body(F16{}) for a dtype that has been checked.
template <class Body>
void with_stream_format(isobit_dtype dtype, const Body& body) {
  if (dtype == ISOBIT_F16) {
    body(numerics::F16{});
  } else {
    body(numerics::BF16{});
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
