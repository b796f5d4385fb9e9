// One token's gates by one team, for four streams. A lane has one row of the projection.
// The orders to keep are those of the bins, and of the sum of a row or a column of comb.
#pragma once

#include "device/convert.h"
#include "numerics/quotient.h"
#include "ops/mhc/steps.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// Calls body(divide) for the Sinkhorn steps that follow the softmax.
template <class Body>
ISOBIT_DEVICE void with_sinkhorn_division(const PreProblem& problem, const Body& body) {
  if (sinkhorn_is_moderate(problem.hc_eps, problem.sinkhorn_iters)) {
    body([](float entry, float sum) { return numerics::moderate_quotient(entry, sum); });
  } else {
    body([](float entry, float sum) { return entry / sum; });
  }
}

// For sums that are there already.
struct NoWait {
  ISOBIT_DEVICE void operator()() const {}
};

// What each slice has summed for one token.
struct TokenSums {
  const float* rows;
  const float* squares;

  ISOBIT_DEVICE static TokenSums in_workspace(const PreProblem& problem, int token) {
    const int record = token * problem.slices();
    return {problem.slice_sums + record * problem.rows, problem.slice_squares + record};
  }
};

// A lane's share of them: one row of kRows, and a quarter of the bins of the squares. With a
// constant stride the loads need no arithmetic, and all go out at once.
template <int kRows = kGateRows>
class RowSums {
  static constexpr int kLanes = 4;
  static constexpr int kOwn = kBins / kLanes;

 public:
  ISOBIT_DEVICE RowSums(const TokenSums& sums, int row)
      : rows_(sums.rows + row), squares_(sums.squares + own()) {}

  [[nodiscard]] ISOBIT_DEVICE float mix(const PreProblem& problem) const {
    const int slices = problem.slices();
    float bins[kBins];
    float square_bins[kOwn];
    ISOBIT_UNROLL
    for (int b = 0; b < kOwn; ++b) square_bins[b] = own() + b < slices ? squares_[b] : 0;
    ISOBIT_UNROLL
    for (int b = 0; b < kBins; ++b) bins[b] = b < slices ? rows_[b * kRows] : 0;
    ISOBIT_NO_UNROLL
    for (int first = kBins; first < slices; first += kBins) {
      const int left = slices - first;
      const float* squares = squares_ + first;
      const float* rows = rows_ + first * kRows;
      ISOBIT_UNROLL
      for (int b = 0; b < kOwn; ++b) square_bins[b] += own() + b < left ? squares[b] : 0;
      ISOBIT_UNROLL
      for (int b = 0; b < kBins; ++b) bins[b] += b < left ? rows[b * kRows] : 0;
    }
    // Bins that start at +0 differ from these only in never making -0.
    return mix_of(problem, 0.F + device::sum_tree<kBins>(bins),
                  sum_lanes<kLanes>(device::sum_tree<kOwn>(square_bins)));
  }

 private:
  ISOBIT_DEVICE static int own() { return static_cast<int>(threadIdx.x % kLanes) * kOwn; }

  const float* rows_;
  const float* squares_;
};

// A team's lanes take the streams in turn. Calls await_sums() before it reads them.
template <int kRows, class Await = NoWait>
ISOBIT_DEVICE float pre_of_stream(const PreProblem& problem, const TokenSums& sums,
                                  const Await& await_sums = {}) {
  const auto stream = static_cast<int>(threadIdx.x % kStreams);
  const float scale = problem.scale[0];
  const float base = problem.base[stream];
  await_sums();
  return pre_of(problem, __builtin_fmaf(RowSums<kRows>(sums, stream).mix(problem), scale, base));
}

// The first eight lanes have pre and post, and the next sixteen have comb. The others repeat some
// of comb, which keeps their divisions off the slow path.
class TokenGates {
  static constexpr int kCorner = 2 * kStreams;

 public:
  // Reads no memory, so it need not wait for the kernel's turn.
  ISOBIT_DEVICE TokenGates(const PreProblem& problem, int token, const TokenSums& sums)
      : problem_(problem),
        sums_(sums, row()),
        scale_(problem.scale + part_of(row(), kStreams)),
        base_(problem.base + row()),
        mix_(place(problem.mixes, token, 0, kGateRows)),
        gate_(lane() < kStreams  ? place(problem.pre, token, 0, kStreams)
              : lane() < kCorner ? place(problem.post, token, kStreams, kStreams)
                                 : place(problem.comb, token, kCorner, kStreams * kStreams)) {}

  // Calls await_sums() before it reads them. One exp and one division serve both the sigmoids and
  // the softmax.
  template <class Await = NoWait>
  ISOBIT_DEVICE void write(const Await& await_sums = {}) const {
    const bool is_sigmoid = lane() < kCorner;
    const float scale = *scale_;
    const float base = *base_;
    await_sums();
    const float mix = sums_.mix(problem_);
    const float logit = __builtin_fmaf(mix, scale, base);
    const float largest = largest_of_row(logit);
    const float power = numerics::exp(is_sigmoid ? -logit : logit - largest);
    const float sum = sum_of_row(power);
    const float share = (is_sigmoid ? 1.F : power) / (is_sigmoid ? 1.F + power : sum);
    const float raised = share + problem_.hc_eps;
    const float comb = sinkhorn(is_sigmoid ? 1.F : raised);
    store(gate_, lane() < kStreams ? raised : is_sigmoid ? problem_.post_mult * share : comb);
    store(mix_, mix);
  }

 private:
  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  ISOBIT_DEVICE static int entry() { return (lane() + kCorner) % (kStreams * kStreams); }
  ISOBIT_DEVICE static int row() { return lane() < kCorner ? lane() : kCorner + entry(); }
  ISOBIT_DEVICE static unsigned row_start() { return kCorner + entry() / kStreams * kStreams; }

  // In an output whose entries start at lane `first`. Null past them, or if it is not wanted.
  ISOBIT_DEVICE static float* place(float* output, int token, int first, int width) {
    const int index = lane() - first;
    return output == nullptr || index >= width ? nullptr : output + (token * width + index);
  }
  ISOBIT_DEVICE static void store(float* place, float value) {
    if (place != nullptr) *place = numerics::float_of(device::round_to<numerics::F32>(value));
  }

  ISOBIT_DEVICE static float sum_of_row(float value) {
    return device::sum_lanes_in_order<kTeam, kStreams>(value, row_start(), 1);
  }
  ISOBIT_DEVICE static float sum_of_column(float value) {
    return device::sum_lanes_in_order<kTeam, kStreams>(value, kCorner + entry() % kStreams,
                                                       kStreams);
  }
  ISOBIT_DEVICE static float largest_of_row(float value) {
    float largest = platform::shuffle<kTeam>(value, row_start());
    ISOBIT_UNROLL
    for (int k = 1; k < kStreams; ++k) {
      const float other = platform::shuffle<kTeam>(value, row_start() + k);
      largest = other > largest ? other : largest;
    }
    return largest;
  }

  [[nodiscard]] ISOBIT_DEVICE float sinkhorn(float value) const {
    with_sinkhorn_division(problem_, [&](const auto& divide) {
      value = divide(value, sum_of_column(value) + problem_.hc_eps);
      ISOBIT_NO_UNROLL
      for (int iteration = 1; iteration < problem_.sinkhorn_iters; ++iteration) {
        value = divide(value, sum_of_row(value) + problem_.hc_eps);
        value = divide(value, sum_of_column(value) + problem_.hc_eps);
      }
    });
    return value;
  }

  const PreProblem& problem_;
  RowSums<> sums_;
  const float* scale_;
  const float* base_;
  float* mix_;
  float* gate_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
