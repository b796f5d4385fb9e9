// Vector code: the steps of the mHC operators that take rows a slice at a time, with a column in
// each lane. The projection has a file of its own.
#include <cmath>

#include "cpu/vector.h"
#include "ops/mhc/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

struct alignas(Floats) Slice : std::array<float, kSliceColumns> {};

inline constexpr int kCacheLine = 64;

// Of 16-bit values, `ahead` bytes after `line`.
HWY_INLINE void prefetch_slice(const void* line, int64_t ahead) {
  for (int byte = 0; byte < 2 * kSliceColumns; byte += kCacheLine) prefetch(line, ahead + byte);
}

// The sums of `groups` groups of `size` values take the first places. It reads up to a multiple of
// 2 * kLanes values.
HWY_INLINE void sum_groups_in_pairs(float* values, int groups, int size) {
  for (int count = groups * size / 2; count >= groups; count /= 2) {
    for (int k = 0; k < count; k += kLanes) {
      Floats neighbours[2];
      load_columns(values + 2 * k, neighbours);
      store(values + k, hn::Add(neighbours[0], neighbours[1]));
    }
  }
}

// Zeros fill the rest of a narrow slice.
HWY_NOINLINE inline void read_values(isobit_dtype dtype, const void* source, int width,
                                     Slice& values) {
  if (width < kSliceColumns) values.fill(0);
  if (dtype == ISOBIT_BF16) return widen_values<numerics::BF16>(source, width, values.data());
  if (dtype == ISOBIT_F16) return widen_values<numerics::F16>(source, width, values.data());
  widen_values<numerics::F32>(source, width, values.data());
}

HWY_NOINLINE inline void write_values(isobit_dtype dtype, const Slice& values, int width,
                                      void* target) {
  if (dtype == ISOBIT_BF16) return round_values<numerics::BF16>(values.data(), width, target);
  round_values<numerics::F16>(values.data(), width, target);
}

// factors[0] * lines[0], to which each further product is added in turn, with one rounding.
HWY_NOINLINE inline void mix_lines(const float* factors, const Slice* lines, int count, int width,
                                   Slice& sums) {
  constexpr int kAtOnce = 4;
  for (int h = 0; h < width; h += kAtOnce * kLanes) {
    Floats own[kAtOnce];
    for (int k = 0; k < kAtOnce; ++k) {
      own[k] = hn::Mul(repeat(factors[0]), load_floats(&lines[0][h + k * kLanes]));
    }
    for (int i = 1; i < count; ++i) {
      for (int k = 0; k < kAtOnce; ++k) {
        own[k] =
            fused_multiply_add(repeat(factors[i]), load_floats(&lines[i][h + k * kLanes]), own[k]);
      }
    }
    for (int k = 0; k < kAtOnce; ++k) store(&sums[h + k * kLanes], own[k]);
  }
}

// An item is one slice of one token.
inline void post_slice(const PostProblem& problem, int64_t item) {
  const int n = problem.streams;
  const int64_t token = item / problem.slices();
  const auto slice = static_cast<int>(item % problem.slices());
  const int begin = slice * kSliceColumns;
  const int width = slice_width(problem, slice);
  Slice lines[1 + kMaxStreams];
  read_values(problem.dtype, problem.x.at(token, 0, begin), width, lines[0]);
  for (int i = 0; i < n; ++i) {
    read_values(problem.dtype, problem.residual.at(token, i, begin), width, lines[1 + i]);
  }
  for (int j = 0; j < n; ++j) {
    float factors[1 + kMaxStreams] = {load_unaligned<float>(problem.post, token * n + j)};
    for (int i = 0; i < n; ++i) {
      factors[1 + i] = load_unaligned<float>(problem.comb, (token * n + i) * n + j);
    }
    Slice sums;
    mix_lines(factors, lines, 1 + n, width, sums);
    write_values(problem.dtype, sums, width, problem.out.at(token, j, begin));
  }
}

// With a chain in each lane. The square of a zero changes none.
HWY_INLINE float sum_of_squares(const Slice& values) {
  std::array<float, kSliceColumns / kNormRunColumns> chains;
  for (size_t first = 0; first < chains.size(); first += kLanes) {
    Floats columns[kNormRunColumns];
    load_columns(&values[first * kNormRunColumns], columns);
    Floats sums = repeat(0.F);
    for (const Floats& column : columns) sums = fused_multiply_add(column, column, sums);
    store(&chains[first], sums);
  }
  sum_groups_in_pairs(chains.data(), 1, chains.size());
  return chains[0];
}

inline void normalise(const PreProblem& problem, int64_t token) {
  std::array<float, kBins> bins{};
  Slice values;
  for (int slice = 0; slice < problem.slices(); ++slice) {
    read_values(problem.dtype, problem.layer_input.at(token, 0, slice * kSliceColumns),
                slice_width(problem, slice), values);
    bins[slice % kBins] += sum_of_squares(values);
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
    for (int h = 0; h < width; h += kLanes) {
      store(&values[h],
            hn::Mul(hn::Mul(load_floats(&values[h]), repeat(rstd)), load_floats(&weights[h])));
    }
    write_values(problem.dtype, values, width, problem.layer_input.at(token, 0, begin));
  }
}

inline void finish_token(const PreProblem& problem, int64_t token) {
  const auto gates = write_gates(problem, token);
  for (int slice = 0; slice < problem.slices(); ++slice) {
    const int begin = slice * kSliceColumns;
    const int width = slice_width(problem, slice);
    Slice streams[kMaxStreams];
    for (int i = 0; i < problem.streams; ++i) {
      const void* line = problem.residual.at(token, i, begin);
      prefetch_slice(line, problem.residual.token_stride);
      read_values(problem.dtype, line, width, streams[i]);
    }
    Slice sums;
    prefetch_slice(problem.layer_input.at(token, 0, begin), problem.layer_input.token_stride);
    mix_lines(gates.data(), streams, problem.streams, width, sums);
    write_values(problem.dtype, sums, width, problem.layer_input.at(token, 0, begin));
  }
  if (problem.norm_weight != nullptr) normalise(problem, token);
}

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
