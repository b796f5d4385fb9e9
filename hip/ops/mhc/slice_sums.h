// One thread's part in the projection of a slice: one chain of kRows rows, for kTokens tokens.
// The order to keep is a chain's (step, stream, column) and then the pairs of chains.
#pragma once

#include "ops/mhc/steps.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// A team is 16 chains for each of two sets of tokens. Neighbouring lanes share a chain, because
// NVIDIA's shared memory then serves them at twice the rate.
ISOBIT_DEVICE int own_chain() { return static_cast<int>(threadIdx.x % kTeam / 2); }
ISOBIT_DEVICE int own_token_set() { return static_cast<int>(threadIdx.x % 2); }

// Some rows of one slice's weights, in shared memory.
template <int kRows>
struct SliceWeights {
  // Chain c keeps row r in slot r ^ (c & kSwizzle). A pair of chains can then split its rows
  // between its two lanes with both running the same instructions, which halves the exchanges.
  static constexpr int kSwizzle = (kRows & -kRows) - 1;
  static_assert(kRows % 4 == 0 && kSwizzle < kChains);
  static constexpr int kStagingTeams = 2 * kSteps;

  // A vector is four slots of one column. With four columns of one slot instead, the fmas that use
  // it would contend for register banks.
  Vector vectors[kSteps][kStreams][kRunColumns][kRows / 4][kChains];

  // A team transposes half a step, four rows at a time. `first` is the slice in its first row.
  ISOBIT_DEVICE void stage(const float* first, int hidden, int steps, int team) {
    const int step = team / 2;
    if (step >= steps) return;
    const auto chain = static_cast<int>(team % 2 * 8 + threadIdx.x % 8);
    const auto row = static_cast<int>(threadIdx.x % kTeam / 8);
    const float* source =
        first + int64_t{row} * kStreams * hidden + (step * kStepColumns + chain * kRunColumns);
    Vector runs[kRows / 4][kStreams];
    ISOBIT_UNROLL
    for (int line = 0; line < kRows; ++line) {
      const int64_t offset = int64_t{line / kStreams * 4 * kStreams + line % kStreams} * hidden;
      runs[line / kStreams][line % kStreams] = platform::load_aligned<Vector>(source + offset);
    }
    ISOBIT_UNROLL
    for (int line = 0; line < kRows; ++line) {
      const int stream = line % kStreams;
      const unsigned slot = (line / kStreams * 4 + row) ^ (chain & kSwizzle);
      ISOBIT_UNROLL
      for (int k = 0; k < kRunColumns; ++k) {
        vectors[step][stream][k][slot / 4][chain].word[slot % 4] =
            runs[line / kStreams][stream].word[k];
      }
    }
  }
};

template <int kRows, int kTokens>
class SliceSums {
  static constexpr int kSwizzle = SliceWeights<kRows>::kSwizzle;

 public:
  // This thread's runs of the residual in one step.
  using Values = Floats<kRunColumns>[kStreams][kTokens];

  ISOBIT_DEVICE void extend_chains(const SliceWeights<kRows>& weights, int step,
                                   const Values& values) {
    ISOBIT_UNROLL
    for (int link = 0; link < kStreams * kRunColumns; ++link) {
      const int stream = link / kRunColumns;
      const int k = link % kRunColumns;
      float column[kTokens];
      ISOBIT_UNROLL
      for (int t = 0; t < kTokens; ++t) {
        column[t] = values[stream][t].at[k];
        squares_[t] = __builtin_fmaf(column[t], column[t], squares_[t]);
      }
      ISOBIT_UNROLL
      for (int four = 0; four < kRows / 4; ++four) {
        add_products(4 * four, floats_of(weights.vectors[step][stream][k][four][own_chain()]),
                     column);
      }
    }
  }

  // Adds groups of kDistance chains in pairs, and so on up to the whole slice.
  template <int kDistance = 1>
  ISOBIT_DEVICE void sum_chains() {
    constexpr int kGivenAway = kDistance & kSwizzle;
    constexpr int kSpacing = ((2 * kDistance - 1) & kSwizzle) + 1;
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      ISOBIT_UNROLL
      for (int slot = 0; slot < kRows; slot += kSpacing) {
        slots_[slot][t] +=
            platform::shuffle_xor<kTeam>(slots_[slot + kGivenAway][t], 2 * kDistance);
      }
      squares_[t] += platform::shuffle_xor<kTeam>(squares_[t], 2 * kDistance);
    }
    if constexpr (2 * kDistance < kChains) sum_chains<2 * kDistance>();
  }

  // After sum_chains, the first few chains hold the rows between them.
  ISOBIT_DEVICE void write(const PreProblem& problem, int first_token, int slice,
                           int first_row) const {
    const int row = first_row + own_chain();
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      if (own_chain() > kSwizzle || first_token + t >= problem.tokens) continue;
      const int record = (first_token + t) * problem.slices() + slice;
      float* rows = problem.slice_sums + (record * problem.rows + row);
      ISOBIT_UNROLL
      for (int slot = 0; slot < kRows; slot += kSwizzle + 1) rows[slot] = slots_[slot][t];
      if (row == 0) problem.slice_squares[record] = squares_[t];
    }
  }

 private:
  // To and fro over the tokens, so that each fma shares an operand with the one before it.
  ISOBIT_DEVICE void add_products(int first_slot, const Floats<4>& weights,
                                  const float (&column)[kTokens]) {
    ISOBIT_UNROLL
    for (int product = 0; product < 4 * kTokens; ++product) {
      const int r = product / kTokens;
      const int t = r % 2 == 0 ? product % kTokens : kTokens - 1 - product % kTokens;
      float& sum = slots_[first_slot + r][t];
      sum = __builtin_fmaf(weights.at[r], column[t], sum);
    }
  }

  float slots_[kRows][kTokens] = {};
  float squares_[kTokens] = {};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
