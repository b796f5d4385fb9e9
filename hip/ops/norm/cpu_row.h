// One row of a norm on the CPU, a chunk at a time. For its sums, a lane has a whole run.
#include <algorithm>
#include <array>

#include "formats/rounded_cpu.h"
#include "numerics/norm.h"
#include "ops/norm/operators.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::norm::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
using linear::Chunk;
using numerics::kChunk;
using numerics::kNormRun;

// Neighbours in pairs, and then those sums likewise. It overwrites the terms.
HWY_INLINE float sum_tree(float* terms, int count) {
  for (int spacing = 1; spacing < count; spacing *= 2) {
    for (int i = 0; i + spacing < count; i += 2 * spacing) terms[i] += terms[i + spacing];
  }
  return terms[0];
}

// The same for a power of two of terms, in registers.
template <int kCount>
HWY_INLINE float sum_tree(const float* terms) {
  if constexpr (kCount == 1) {
    return terms[0];
  } else {
    return sum_tree<kCount / 2>(terms) + sum_tree<kCount / 2>(terms + kCount / 2);
  }
}

inline float sum_of_chunk(const Chunk& values, bool of_squares) {
  constexpr int kRuns = kChunk / kNormRun;
  float sums[kRuns];
  for (int run = 0; run < kRuns; run += kLanes) {
    Floats columns[kNormRun];
    load_columns(&values[run * kNormRun], columns);
    Floats sum = repeat(0.F);
    for (const Floats x : columns)
      sum = of_squares ? fused_multiply_add(x, x, sum) : hn::Add(sum, x);
    store(sums + run, sum);
  }
  return sum_tree<kRuns>(sums);
}

class Row {
 public:
  Row(const Norm& work, int32_t row) : work_(work), start_(work, row), row_(row) {}

  void normalise() {
    if (work_.residual.is_present()) write_sum();
    if (work_.centred) {
      mean_ = total(false) / static_cast<float>(work_.width);
      rest_ = total(false) / static_cast<float>(work_.width);
    }
    const float scale = numerics::inverse_rms(total(true), work_.width, work_.eps);
    for (int chunk = 0; chunk < work_.chunks(); ++chunk) write_y(chunk, repeat(scale));
    linear::HWY_NAMESPACE::finish_row(work_.rounded, row_, work_.rows);
  }

 private:
  [[nodiscard]] int count_of(int chunk) const {
    return std::min(kChunk, work_.width - chunk * kChunk);
  }
  [[nodiscard]] int64_t index_in(const numerics::Rows& tensor, int chunk) const {
    return start_.in(tensor) + int64_t{chunk} * kChunk;
  }

  void write_sum() const {
    for (int chunk = 0; chunk < work_.chunks(); ++chunk) {
      const int count = count_of(chunk);
      alignas(64) Chunk x;
      alignas(64) Chunk residual;
      load_piece(work_.x, index_in(work_.x, chunk), count, x.data());
      load_piece(work_.residual, index_in(work_.residual, chunk), count, residual.data());
      for (int k = 0; k < count; k += kLanes) {
        store(&x[k], hn::Add(load_floats(&x[k]), load_floats(&residual[k])));
      }
      store_piece(x.data(), count, work_.sum, index_in(work_.sum, chunk));
    }
  }

  // Less the means that are known so far, and with zeros past the row's end.
  void load_deviations(int chunk, Chunk& values) const {
    const numerics::Rows& from = work_.residual.is_present() ? work_.sum : work_.x;
    const int count = count_of(chunk);
    load_piece(from, index_in(from, chunk), count, values.data());
    for (int k = 0; work_.centred && k < count; k += kLanes) {
      store(&values[k], hn::Sub(hn::Sub(load_floats(&values[k]), repeat(mean_)), repeat(rest_)));
    }
    std::fill(values.begin() + count, values.end(), 0.F);
  }

  [[nodiscard]] float total(bool of_squares) const {
    std::array<float, kMostWidth / kChunk> sums;
    sums[0] = 0;
    for (int chunk = 0; chunk < work_.chunks(); ++chunk) {
      alignas(64) Chunk values;
      load_deviations(chunk, values);
      sums[chunk] = sum_of_chunk(values, of_squares);
    }
    return sum_tree(sums.data(), work_.chunks());
  }

  void load_parameters(const numerics::Rows& row, int chunk, float otherwise, Chunk& to) const {
    if (!row.is_present()) return to.fill(otherwise);
    load_piece(row, int64_t{chunk} * kChunk, count_of(chunk), to.data());
  }

  void write_y(int chunk, Floats scale) const {
    const int count = count_of(chunk);
    alignas(64) Chunk values;
    alignas(64) Chunk weights;
    alignas(64) Chunk biases;
    load_deviations(chunk, values);
    load_parameters(work_.weight, chunk, 1, weights);
    if (work_.centred) load_parameters(work_.bias, chunk, 0, biases);
    for (int k = 0; k < count; k += kLanes) {
      const Floats unit = hn::Mul(load_floats(&values[k]), scale);
      const Floats weight = load_floats(&weights[k]);
      store(&values[k], work_.centred
                            ? fused_multiply_add(unit, weight, load_floats(&biases[k]))
                            : hn::Mul(unit, hn::Add(weight, repeat(work_.weight_offset))));
    }
    linear::HWY_NAMESPACE::write_results(values, count, work_.y, index_in(work_.y, chunk),
                                         work_.rounded, chunk, row_);
  }

  const Norm& work_;
  RowStart start_;
  int32_t row_;
  float mean_ = 0;
  float rest_ = 0;
};

inline void normalise_rows(const Norm& work, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) Row(work, static_cast<int32_t>(row)).normalise();
}

}  // namespace isobit::norm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
