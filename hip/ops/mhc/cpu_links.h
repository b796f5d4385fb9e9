// Vector code: the projection's chains, one in each lane.
//
// A link is one fma of each of the kChains chains. Values and weights are put in the order of their
// links: by step, then by stream, then by column.
#include "ops/mhc/cpu_slices.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

inline constexpr int kParts = kChains / kLanes;
inline constexpr int kMaxLinks = kSteps * kMaxStreams * kRunColumns;
inline constexpr int kTileRows = 4;
inline constexpr int kTileTokens = kLanes == 16 ? 6 : 3;  // AVX-512 has twice the registers.

struct Link {
  Floats part[kParts];
};

// Takes kLanes runs. Lane r of columns[k] becomes value k of run r.
template <class Format>
HWY_INLINE void load_runs(const char* runs, Floats (&columns)[kRunColumns]) {
  if constexpr (std::is_same_v<Format, numerics::F32>) {
    load_columns(runs, columns);
  } else {
    Floats pairs[2];
    load_columns(runs, pairs);
    for (int k = 0; k < kRunColumns; k += 2) {
      const Words words = hn::BitCast(kLanesOf<uint32_t>, pairs[k / 2]);
      columns[k] = hn::BitCast(kLanesOf<float>, hn::ShiftLeft<16>(words));
      columns[k + 1] = hn::BitCast(kLanesOf<float>, hn::And(words, repeat(0xffff0000U)));
    }
  }
}

// One stream's f32 or bf16 columns of a slice, in whole steps. It sends for the line that lies
// `ahead` bytes further on.
template <class Format>
HWY_NOINLINE void put_in_links(const void* line, int64_t ahead, int steps, int streams,
                               Link* first_of_stream) {
  constexpr int kPartBytes = kLanes * kRunColumns * sizeof(typename Format::Bits);
  const auto* runs = static_cast<const char*>(line);
  for (int step = 0; step < steps; ++step) {
    for (int part = 0; part < kParts; ++part, runs += kPartBytes) {
      for (int byte = 0; byte < kPartBytes; byte += kCacheLine) prefetch(runs, ahead + byte);
      Floats columns[kRunColumns];
      load_runs<Format>(runs, columns);
      for (int k = 0; k < kRunColumns; ++k) {
        first_of_stream[step * streams * kRunColumns + k].part[part] = columns[k];
      }
    }
  }
}

// Extends kRows × kTokens chains, or with kSquares each token's own, and gives their sums by token.
template <int kRows, int kTokens, bool kSquares>
HWY_NOINLINE void run_chains(const Link* weights, const Link* values, int links, float* sums) {
  for (int p = 0; p < kParts; ++p) {
    Floats chains[kTokens * kRows];
    for (Floats& chain : chains) chain = repeat(0.F);
    for (int link = 0; link < links; ++link) {
      ISOBIT_UNROLL(24)
      for (int k = 0; k < kTokens * kRows; ++k) {
        const Floats value = values[k / kRows * kMaxLinks + link].part[p];
        const Floats weight = kSquares ? value : weights[k % kRows * links + link].part[p];
        chains[k] = fused_multiply_add(weight, value, chains[k]);
      }
    }
    ISOBIT_UNROLL(24)
    for (int k = 0; k < kTokens * kRows; ++k) store(sums + k * kChains + p * kLanes, chains[k]);
  }
  sum_groups_in_pairs(sums, kTokens * kRows, kChains);
}

// Every stream of one token's slice, with zeros up to a whole step.
inline void read_links(const PreProblem& problem, int64_t token, int slice, int64_t ahead,
                       Link* links) {
  const int n = problem.streams;
  const int width = slice_width(problem, slice);
  const int steps = ceil_div(width, kStepColumns);
  for (int i = 0; i < n; ++i, links += kRunColumns) {
    const void* line = problem.residual.at(token, i, slice * kSliceColumns);
    if (problem.dtype == ISOBIT_BF16 && width % kStepColumns == 0) {
      put_in_links<numerics::BF16>(line, ahead, steps, n, links);
    } else {
      Slice widened;
      prefetch_slice(line, ahead);
      read_values(problem.dtype, line, width, widened);
      put_in_links<numerics::F32>(widened.data(), 0, steps, n, links);
    }
  }
}

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
