// A token's gates on the CPU: a few dozen values, one at a time.
#include <cmath>

#include "numerics/exp.h"
#include "ops/mhc/cpu.h"

namespace isobit::mhc {
namespace {

using numerics::F32;

float sum_slices(const float* sums, int64_t stride, int slices) {
  std::array<float, kBins> bins{};
  for (int slice = 0; slice < slices; ++slice) bins[slice % kBins] += sums[slice * stride];
  return sum_in_pairs(bins);
}

// With kStreams, the compiler can divide several entries at once. 0 takes any number.
template <int kStreams>
void sinkhorn(const PreProblem& problem, float* matrix) {
  const int64_t n = kStreams != 0 ? kStreams : problem.streams;
  const float eps = problem.hc_eps;
  for (float* row = matrix; row < matrix + n * n; row += n) {
    const float largest = *std::max_element(row, row + n);
    float sum = 0;
    for (int j = 0; j < n; ++j) sum += row[j] = numerics::exp(row[j] - largest);
    for (int j = 0; j < n; ++j) row[j] = row[j] / sum + eps;
  }
  const auto divide_lines = [&](int64_t between_lines, int64_t within_line) {
    for (int line = 0; line < n; ++line) {
      float* first = matrix + line * between_lines;
      float sum = *first;
      for (int k = 1; k < n; ++k) sum += first[k * within_line];
      for (int k = 0; k < n; ++k) first[k * within_line] /= sum + eps;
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

}  // namespace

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
  (n == 4 ? sinkhorn<4> : sinkhorn<0>)(problem, comb);
  write_floats(problem.pre, token, rows.data(), n);
  write_floats(problem.post, token, post, n);
  write_floats(problem.comb, token, comb, n * n);
  for (int i = 0; i < n && problem.pre_in != nullptr; ++i) {
    rows[i] = load_unaligned<float>(problem.pre_in, token * n + i);
  }
  return rows;
}

}  // namespace isobit::mhc
