// mhc_pre and mhc_head on the CPU. They share the trees' constants, exp and the rounding with the
// kernels, nothing else.
#include "numerics/exp.h"
#include "ops/mhc/cpu_slices.h"
#include "ops/mhc/operators.h"

namespace isobit::mhc {
namespace {

using numerics::F32;

// Tokens that are projected together, one in each element of a vector register.
constexpr int kGroup = 8;
constexpr int kMaxRows = projection_rows(kMaxStreams);
using Group = std::array<float, kGroup>;

template <size_t kCount>
float sum_in_pairs(std::array<float, kCount> values) {
  for (size_t count = kCount / 2; count > 0; count /= 2) {
    for (size_t k = 0; k < count; ++k) values[k] = values[2 * k] + values[2 * k + 1];
  }
  return values[0];
}

using GroupSlice = std::array<std::array<Group, kSliceColumns>, kMaxStreams>;

// The chains of one row over one slice. With kSquares the values are their own weights.
template <bool kSquares>
ISOBIT_INLINE std::array<Group, kChains> run_chains(const PreProblem& problem,
                                                    const GroupSlice& values, int slice, int row) {
  const int width = slice_width(problem, slice);
  std::array<Group, kChains> chains{};
  for (int step = 0; step < width; step += kStepColumns) {
    for (int i = 0; i < problem.streams; ++i) {
      const int64_t line = (int64_t{row} * problem.streams + i) * problem.hidden;
      for (int h = step; h < std::min(width, step + kStepColumns); h += kRunColumns) {
        Group sums = chains[(h - step) / kRunColumns];
        for (int k = h; k < std::min(width, h + kRunColumns); ++k) {
          const Group& value = values[i][k];
          const float weight =
              kSquares ? 0 : load_unaligned<float>(problem.fn, line + slice * kSliceColumns + k);
#pragma GCC unroll 1
          for (int t = 0; t < kGroup; ++t) {
            sums[t] = std::fma(kSquares ? value[t] : weight, value[t], sums[t]);
          }
        }
        chains[(h - step) / kRunColumns] = sums;
      }
    }
  }
  return chains;
}

// An item is one slice of one group of tokens.
ISOBIT_INLINE void project_slice(const PreProblem& problem, int64_t item) {
  const int64_t first = item / problem.slices() * kGroup;
  const auto slice = static_cast<int>(item % problem.slices());
  const auto tokens = static_cast<int>(std::min<int64_t>(kGroup, problem.tokens - first));
  const int width = slice_width(problem, slice);
  GroupSlice values;
  for (int i = 0; i < problem.streams; ++i) {
    Slice line;
    for (int t = 0; t < kGroup; ++t) {  // A short group repeats its last token.
      const int64_t token = first + std::min(t, tokens - 1);
      read_values(problem.dtype, problem.residual.at(token, i, slice * kSliceColumns), width, line);
      for (int h = 0; h < width; ++h) values[i][h][t] = line[h];
    }
  }
  for (int row = 0; row <= problem.rows; ++row) {
    const bool squares = row == problem.rows;
    const auto chains = squares ? run_chains<true>(problem, values, slice, 0)
                                : run_chains<false>(problem, values, slice, row);
    for (int t = 0; t < tokens; ++t) {
      std::array<float, kChains> own{};
      for (int c = 0; c < kChains; ++c) own[c] = chains[c][t];
      const int64_t record = (first + t) * problem.slices() + slice;
      (squares ? problem.slice_squares[record] : problem.slice_sums[record * problem.rows + row]) =
          sum_in_pairs(own);
    }
  }
}

float sum_slices(const float* sums, int64_t stride, int slices) {
  std::array<float, kBins> bins{};
  for (int slice = 0; slice < slices; ++slice) bins[slice % kBins] += sums[slice * stride];
  return sum_in_pairs(bins);
}

void sinkhorn(const PreProblem& problem, float* matrix) {
  const int64_t n = problem.streams;
  for (float* row = matrix; row < matrix + n * n; row += n) {
    const float largest = *std::max_element(row, row + n);
    float sum = 0;
    for (int j = 0; j < n; ++j) sum += row[j] = numerics::exp(row[j] - largest);
    for (int j = 0; j < n; ++j) row[j] = row[j] / sum + problem.hc_eps;
  }
  const auto divide_lines = [&](int64_t between_lines, int64_t within_line) {
    for (int line = 0; line < n; ++line) {
      float* first = matrix + line * between_lines;
      float sum = *first;
      for (int k = 1; k < n; ++k) sum += first[k * within_line];
      for (int k = 0; k < n; ++k) first[k * within_line] /= sum + problem.hc_eps;
    }
  };
  divide_lines(1, n);
  for (int iteration = 1; iteration < problem.sinkhorn_iters; ++iteration) {
    divide_lines(n, 1);
    divide_lines(1, n);
  }
}

void write_floats(float* output, int64_t token, const float* values, int count) {
  for (int k = 0; k < count && output != nullptr; ++k) {
    store_unaligned(output, token * count + k, F32::round(values[k]));
  }
}

// Writes mixes, pre, post and comb. The result starts with the gates of the collapse.
std::array<float, kMaxRows> write_gates(const PreProblem& problem, int64_t token) {
  const int n = problem.streams;
  const int slices = problem.slices();
  const float squares = sum_slices(problem.slice_squares + token * slices, 1, slices);
  const float rms = std::sqrt(squares / static_cast<float>(n * problem.hidden) + problem.rms_eps);
  std::array<float, kMaxRows> rows{};
  for (int row = 0; row < problem.rows; ++row) {
    const float* sums = problem.slice_sums + token * slices * problem.rows + row;
    rows[row] = sum_slices(sums, problem.rows, slices) / rms;
  }
  write_floats(problem.mixes, token, rows.data(), problem.rows);
  for (int row = 0; row < problem.rows; ++row) {
    rows[row] = std::fma(rows[row], load_unaligned<float>(problem.scale, std::min(row / n, 2)),
                         load_unaligned<float>(problem.base, row));
  }
  for (int i = 0; i < n; ++i) rows[i] = numerics::sigmoid(rows[i]) + problem.hc_eps;
  if (problem.is_head()) return rows;

  float* post = rows.data() + n;
  float* comb = post + n;
  for (int j = 0; j < n; ++j) post[j] = problem.post_mult * numerics::sigmoid(post[j]);
  sinkhorn(problem, comb);
  write_floats(problem.pre, token, rows.data(), n);
  write_floats(problem.post, token, post, n);
  write_floats(problem.comb, token, comb, n * n);
  for (int i = 0; i < n && problem.pre_in != nullptr; ++i) {
    rows[i] = load_unaligned<float>(problem.pre_in, token * n + i);
  }
  return rows;
}

ISOBIT_INLINE void normalise(const PreProblem& problem, int64_t token) {
  std::array<float, kBins> bins{};
  Slice values;
  for (int slice = 0; slice < problem.slices(); ++slice) {
    const int width = slice_width(problem, slice);
    read_values(problem.dtype, problem.layer_input.at(token, 0, slice * kSliceColumns), width,
                values);
    std::array<float, kSliceColumns / kNormRunColumns> chains{};
    for (int h = 0; h < width; ++h) {
      chains[h / kNormRunColumns] = std::fma(values[h], values[h], chains[h / kNormRunColumns]);
    }
    bins[slice % kBins] += sum_in_pairs(chains);
  }
  const float rstd =
      1 / std::sqrt(sum_in_pairs(bins) / static_cast<float>(problem.hidden) + problem.norm_eps);
  for (int slice = 0; slice < problem.slices(); ++slice) {
    const int begin = slice * kSliceColumns;
    const int width = slice_width(problem, slice);
    const auto* first_weight = static_cast<const unsigned char*>(problem.norm_weight) +
                               begin * numerics::float_bytes(problem.norm_dtype);
    Slice weights;
    read_values(problem.norm_dtype, first_weight, width, weights);
    read_values(problem.dtype, problem.layer_input.at(token, 0, begin), width, values);
    for (int h = 0; h < width; ++h) values[h] = values[h] * rstd * weights[h];
    write_values(problem.dtype, values, width, problem.layer_input.at(token, 0, begin));
  }
}

ISOBIT_INLINE void finish_token(const PreProblem& problem, int64_t token) {
  const auto gates = write_gates(problem, token);
  for (int slice = 0; slice < problem.slices(); ++slice) {
    const int begin = slice * kSliceColumns;
    const int width = slice_width(problem, slice);
    Slice sums;
    Slice stream;
    read_values(problem.dtype, problem.residual.at(token, 0, begin), width, sums);
    for (int h = 0; h < width; ++h) sums[h] *= gates[0];
    for (int i = 1; i < problem.streams; ++i) {
      read_values(problem.dtype, problem.residual.at(token, i, begin), width, stream);
      add_scaled(sums, gates[i], stream, width);
    }
    write_values(problem.dtype, sums, width, problem.layer_input.at(token, 0, begin));
  }
  if (problem.norm_weight != nullptr) normalise(problem, token);
}

}  // namespace
}  // namespace isobit::mhc

namespace isobit {

void op::mhc_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const int64_t n = problem.streams;
  mhc::for_each_item<mhc::project_slice>(threads, problem,
                                         ceil_div(problem.tokens, mhc::kGroup) * problem.slices(),
                                         problem.rows * n * mhc::slice_width(problem, 0));
  mhc::for_each_item<mhc::finish_token>(threads, problem, problem.tokens,
                                        n * (problem.hidden + n * problem.sinkhorn_iters));
}

void op::mhc_head::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_pre::run_on_cpu(threads, problem);
}

}  // namespace isobit
