// The mHC kernels for any number of streams, any H and any alignment.
#pragma once

#include "device/arrays.h"
#include "device/convert.h"
#include "ops/mhc/steps.h"
#include "ops/mhc/users.h"
#include "ops/mhc/variants.h"
#include "runtime/launch.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format>
ISOBIT_DEVICE float load_as_float(const void* array, int64_t index = 0) {
  return device::widen<Format>(device::read_array<typename Format::Bits>(array, index));
}

ISOBIT_DEVICE void store_if_wanted(float* output, int64_t index, float value) {
  if (output != nullptr) store_unaligned(output, index, device::round_to<numerics::F32>(value));
}

// A thread owns one column of every stream of a token, and reads them all before it writes any.
template <class Format>
struct GenericPostKernel {
  static constexpr int kThreads = 128;
  static constexpr int kBlockColumns = kThreads;
  using Users = GenericPostUsers;
  using Params = PostProblem;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Params& problem, Shared& /*shared*/) {
    const unsigned row_blocks = ceil_div(problem.hidden, kBlockColumns);
    const int64_t token = blockIdx.x / row_blocks;
    const auto column = static_cast<int>(blockIdx.x % row_blocks * kBlockColumns + threadIdx.x);
    if (column >= problem.hidden) return;

    const int n = problem.streams;
    const float x = load_as_float<Format>(problem.x.at(token, 0, column));
    float streams[kMaxStreams];
    ISOBIT_UNROLL
    for (int i = 0; i < kMaxStreams; ++i) {
      streams[i] = i < n ? load_as_float<Format>(problem.residual.at(token, i, column)) : 0;
    }
    ISOBIT_NO_UNROLL
    for (int j = 0; j < n; ++j) {
      float sum = device::read_array<float>(problem.post, token * n + j) * x;
      ISOBIT_UNROLL
      for (int i = 0; i < kMaxStreams; ++i) {
        if (i >= n) break;
        const auto share = device::read_array<float>(problem.comb, (token * n + i) * n + j);
        sum = __builtin_fmaf(share, streams[i], sum);
      }
      store_unaligned(problem.out.at(token, j, column), 0, device::round_to<Format>(sum));
    }
  }
};

// A block owns kRows rows of one slice for a few tokens, and a thread one chain of one token.
template <class Format>
struct GenericProjectKernel {
  static constexpr int kThreads = 128;
  static constexpr int kBlockTokens = kThreads / kChains;
  static constexpr int kRows = 8;
  using Users = GenericPreUsers;
  using Params = PreProblem;
  using Shared = platform::NoShared;

  // All of a run's loads are in flight before the first is used.
  template <bool kAligned>
  ISOBIT_DEVICE static void extend_chains(const Params& problem, int64_t token, int first_row,
                                          int stream, int begin, int end,
                                          float (&sums)[kRows + 1]) {
    constexpr int kAtOnce = kAligned ? kRunColumns : 1;
    ISOBIT_NO_UNROLL
    for (int first = begin; first < end; first += kAtOnce) {
      float values[kAtOnce];
      float weights[kAtOnce][kRows];
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int column = std::min(first + k, end - 1);
        values[k] = device::widen<Format>(
            device::read_array<uint16_t, kAligned>(problem.residual.at(token, stream), column));
        ISOBIT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const int64_t line = std::min(first_row + r, problem.rows - 1) * problem.streams + stream;
          weights[k][r] =
              device::read_array<float, kAligned>(problem.fn, line * problem.hidden + column);
        }
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const bool exists = first + k < end;  // Adding 0 * 0 changes no sum.
        const float value = exists ? values[k] : 0;
        ISOBIT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          sums[r] = __builtin_fmaf(exists ? weights[k][r] : 0, value, sums[r]);
        }
        sums[kRows] = __builtin_fmaf(value, value, sums[kRows]);
      }
    }
  }

  ISOBIT_DEVICE static void run(const Params& problem, Shared& /*shared*/) {
    const auto slice = static_cast<int>(blockIdx.x % problem.slices());
    const int64_t token = blockIdx.x / problem.slices() * kBlockTokens + threadIdx.x / kChains;
    const auto first_row = static_cast<int>(blockIdx.y * kRows);
    const auto chain = static_cast<int>(threadIdx.x % kChains);
    // Lanes past the last token stay for the exchanges, unless their whole team is past it.
    if (token - threadIdx.x % kTeam / kChains >= problem.tokens) return;
    const bool has_token = token < problem.tokens;
    const bool is_aligned = device::is_aligned_for<float>(problem.fn) &&
                            device::is_aligned_for<uint16_t>(problem.residual.data);

    float sums[kRows + 1] = {};  // The last is of squares.
    ISOBIT_NO_UNROLL
    for (int step = 0; step < kSteps && has_token; ++step) {
      const int begin = slice * kSliceColumns + step * kStepColumns + chain * kRunColumns;
      const int end = std::min(begin + kRunColumns, problem.hidden);
      ISOBIT_NO_UNROLL
      for (int stream = 0; stream < problem.streams; ++stream) {
        if (is_aligned) {
          extend_chains<true>(problem, token, first_row, stream, begin, end, sums);
        } else {
          extend_chains<false>(problem, token, first_row, stream, begin, end, sums);
        }
      }
    }
    ISOBIT_UNROLL
    for (float& sum : sums) sum = sum_lanes<kChains>(sum);

    if (chain != 0 || !has_token) return;
    const int64_t record = token * problem.slices() + slice;
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (first_row + r >= problem.rows) break;
      problem.slice_sums[record * problem.rows + first_row + r] = sums[r];
    }
    if (first_row == 0) problem.slice_squares[record] = sums[kRows];
  }
};

// A block owns a token. A thread owns in turn a row of the projection, runs of layer_input, and a
// row and a column of comb.
template <class Format>
struct GenericFinishKernel {
  static constexpr int kThreads = 128;
  static constexpr int kTeams = kThreads / kTeam;
  using Users = GenericPreUsers;
  using Params = PreProblem;

  struct Shared {
    float squares;
    float gates[kMaxStreams];
    float comb[kMaxStreams * kMaxStreams];
    float bins[kBins];
  };

  ISOBIT_DEVICE static void write_gates(const Params& problem, int64_t token, Shared& shared) {
    const int n = problem.streams;
    const auto row = static_cast<int>(threadIdx.x);
    const float sum = row <= problem.rows ? sum_slices(problem, token, row) : 0;
    if (row == problem.rows) shared.squares = sum;
    __syncthreads();
    if (row >= problem.rows) return;
    const float mix = mix_of(problem, sum, shared.squares);
    const float logit =
        __builtin_fmaf(mix, device::read_array<float>(problem.scale, part_of(row, n)),
                       device::read_array<float>(problem.base, row));
    store_if_wanted(problem.mixes, token * problem.rows + row, mix);
    if (row < n) {
      const float gate = pre_of(problem, logit);
      store_if_wanted(problem.pre, token * n + row, gate);
      shared.gates[row] = problem.pre_in == nullptr
                              ? gate
                              : device::read_array<float>(problem.pre_in, token * n + row);
    } else if (row < 2 * n) {
      store_if_wanted(problem.post, token * n + row - n, post_of(problem, logit));
    } else {
      shared.comb[row - 2 * n] = logit;
    }
  }

  // Calls body(column) for this lane's run of a slice.
  template <class Body>
  ISOBIT_DEVICE static void for_own_run(const Params& problem, int slice, const Body& body) {
    const auto begin =
        static_cast<int>(slice * kSliceColumns + threadIdx.x % kTeam * kNormRunColumns);
    const int end = std::min(begin + kNormRunColumns, problem.hidden);
    ISOBIT_NO_UNROLL
    for (int column = begin; column < end; ++column) body(column);
  }

  ISOBIT_DEVICE static void collapse(const Params& problem, int64_t token, Shared& shared) {
    ISOBIT_NO_UNROLL
    for (auto bin = static_cast<int>(threadIdx.x / kTeam); bin < kBins; bin += kTeams) {
      float squares = 0;
      ISOBIT_NO_UNROLL
      for (int slice = bin; slice < problem.slices(); slice += kBins) {
        float chain = 0;
        for_own_run(problem, slice, [&](int column) {
          float sum =
              shared.gates[0] * load_as_float<Format>(problem.residual.at(token, 0, column));
          ISOBIT_NO_UNROLL
          for (int i = 1; i < problem.streams; ++i) {
            const float value = load_as_float<Format>(problem.residual.at(token, i, column));
            sum = __builtin_fmaf(shared.gates[i], value, sum);
          }
          const auto rounded = device::round_to<Format>(sum);
          store_unaligned(problem.layer_input.at(token), column, rounded);
          const float widened = device::widen<Format>(rounded);
          chain = __builtin_fmaf(widened, widened, chain);
        });
        squares += sum_lanes<kTeam>(chain);
      }
      if (threadIdx.x % kTeam == 0) shared.bins[bin] = squares;
    }
  }

  ISOBIT_DEVICE static float norm_weight(const Params& problem, int column) {
    const void* weights = problem.norm_weight;
    if (problem.norm_dtype == ISOBIT_F32) return device::read_array<float>(weights, column);
    return problem.norm_dtype == ISOBIT_F16 ? load_as_float<numerics::F16>(weights, column)
                                            : load_as_float<numerics::BF16>(weights, column);
  }

  // A thread reads back the runs that it wrote itself.
  ISOBIT_DEVICE static void normalise(const Params& problem, int64_t token, const Shared& shared) {
    const float rstd = norm_factor(problem, device::sum_tree<kBins>(shared.bins));
    unsigned char* row = problem.layer_input.at(token);
    ISOBIT_NO_UNROLL
    for (auto slice = static_cast<int>(threadIdx.x / kTeam); slice < problem.slices();
         slice += kTeams) {
      for_own_run(problem, slice, [&](int column) {
        const float value = load_as_float<Format>(row, column) * rstd;
        store_unaligned(row, column,
                        device::round_to<Format>(value * norm_weight(problem, column)));
      });
    }
  }

  ISOBIT_DEVICE static void softmax(float* row, int n, float eps) {
    float largest = row[0];
    ISOBIT_NO_UNROLL
    for (int k = 1; k < n; ++k) largest = row[k] > largest ? row[k] : largest;
    float sum = 0;
    ISOBIT_NO_UNROLL
    for (int k = 0; k < n; ++k) sum += row[k] = numerics::exp(row[k] - largest);
    ISOBIT_NO_UNROLL
    for (int k = 0; k < n; ++k) row[k] = row[k] / sum + eps;
  }

  ISOBIT_DEVICE static void divide_by_sum(float* line, int stride, int n, float eps) {
    float sum = line[0];
    ISOBIT_NO_UNROLL
    for (int k = stride; k < n * stride; k += stride) sum += line[k];
    ISOBIT_NO_UNROLL
    for (int k = 0; k < n * stride; k += stride) line[k] /= sum + eps;
  }

  ISOBIT_DEVICE static void write_comb(const Params& problem, int64_t token, Shared& shared) {
    const int n = problem.streams;
    const auto line = static_cast<int>(threadIdx.x);
    const bool owns_line = line < n;
    ISOBIT_NO_UNROLL
    for (int iteration = 0; iteration < problem.sinkhorn_iters; ++iteration) {
      if (owns_line && iteration == 0) softmax(&shared.comb[line * n], n, problem.hc_eps);
      if (owns_line && iteration > 0) divide_by_sum(&shared.comb[line * n], 1, n, problem.hc_eps);
      __syncthreads();
      if (owns_line) divide_by_sum(&shared.comb[line], n, n, problem.hc_eps);
      __syncthreads();
    }
    if (line < n * n) store_if_wanted(problem.comb, token * n * n + line, shared.comb[line]);
  }

  ISOBIT_DEVICE static void run(const Params& problem, Shared& shared) {
    const int64_t token = blockIdx.x;
    write_gates(problem, token, shared);
    __syncthreads();
    collapse(problem, token, shared);
    __syncthreads();
    if (problem.norm_weight != nullptr) normalise(problem, token, shared);
    if (!problem.is_head()) write_comb(problem, token, shared);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
