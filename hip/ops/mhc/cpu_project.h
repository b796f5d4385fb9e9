// Vector code: mhc_pre's projection, with a chain in each lane.
//
// A link is one fma of each of the kChains chains. Values and weights are first put in the order of
// their links: by step, then by stream, then by column.
#include "ops/mhc/cpu_slices.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

inline constexpr int kParts = kChains / kLanes;
inline constexpr int kMaxLinks = kSteps * kMaxStreams * kRunColumns;

struct Link {
  Floats part[kParts];
};

// One stream's f32 columns of a slice, in whole steps.
HWY_NOINLINE inline void put_in_links(const void* line, int steps, int streams,
                                      Link* first_of_stream) {
  for (int step = 0; step < steps; ++step) {
    for (int part = 0; part < kParts; ++part) {
      const int column = step * kStepColumns + part * kLanes * kRunColumns;
      Floats columns[kRunColumns];
      load_columns(static_cast<const char*>(line) + column * sizeof(float), columns);
      for (int k = 0; k < kRunColumns; ++k) {
        first_of_stream[step * streams * kRunColumns + k].part[part] = columns[k];
      }
    }
  }
}

inline void read_weights(const PreProblem& problem, int row, int slice, Link* links) {
  const int width = slice_width(problem, slice);
  for (int i = 0; i < problem.streams; ++i) {
    const int64_t first =
        (int64_t{row} * problem.streams + i) * problem.hidden + slice * kSliceColumns;
    const void* line = reinterpret_cast<const char*>(problem.fn) + first * sizeof(float);
    Slice padded;
    if (width % kStepColumns != 0) {
      padded.fill(-0.F);  // The values there are 0, and adding -0 changes nothing, not even a 0.
      line = std::memcpy(padded.data(), line, width * sizeof(float));
    }
    put_in_links(line, ceil_div(width, kStepColumns), problem.streams, links + i * kRunColumns);
  }
}

// The slice's sum for each of kTokens tokens, whose links follow one another. Several tokens hide
// the latency of a chain.
template <int kTokens>
HWY_NOINLINE void run_chains(const Link* weights, const Link* values, int links, float* sums,
                             int64_t stride) {
  Link chains[kTokens];
  for (Link& own : chains) {
    for (Floats& part : own.part) part = repeat(0.F);
  }
  for (int link = 0; link < links; ++link) {
    ISOBIT_UNROLL(4)
    for (int t = 0; t < kTokens; ++t) {
      ISOBIT_UNROLL(4)
      for (int p = 0; p < kParts; ++p) {
        chains[t].part[p] = fused_multiply_add(weights[link].part[p],
                                               values[t * links + link].part[p], chains[t].part[p]);
      }
    }
  }
  ISOBIT_UNROLL(4)
  for (int t = 0; t < kTokens; ++t) {
    std::array<float, kChains> ends;
    for (int p = 0; p < kParts; ++p) store(&ends[p * kLanes], chains[t].part[p]);
    sums[t * stride] = sum_in_pairs(ends);
  }
}

// An item is one slice of one group of tokens.
inline void project_slice(const PreProblem& problem, int64_t item) {
  const int64_t first = item / problem.slices() * kGroupTokens;
  const auto slice = static_cast<int>(item % problem.slices());
  const auto tokens = static_cast<int>(std::min<int64_t>(kGroupTokens, problem.tokens - first));
  const int width = slice_width(problem, slice);
  const int steps = ceil_div(width, kStepColumns);
  const int links = steps * problem.streams * kRunColumns;
  const int64_t record = first * problem.slices() + slice;

  Link values[kGroupTokens * kMaxLinks];
  for (int t = 0; t < tokens; ++t) {
    Link* own = values + t * links;
    for (int i = 0; i < problem.streams; ++i) {
      Slice line;
      read_values(problem.dtype, problem.residual.at(first + t, i, slice * kSliceColumns), width,
                  line);
      put_in_links(line.data(), steps, problem.streams, own + i * kRunColumns);
    }
    run_chains<1>(own, own, links, problem.slice_squares + record + t * problem.slices(), 0);
  }

  const int64_t stride = int64_t{problem.slices()} * problem.rows;
  for (int row = 0; row < problem.rows; ++row) {
    Link weights[kMaxLinks];
    read_weights(problem, row, slice, weights);
    float* sums = problem.slice_sums + record * problem.rows + row;
    int t = 0;
    for (; t + 4 <= tokens; t += 4)
      run_chains<4>(weights, values + t * links, links, sums + t * stride, stride);
    for (; t < tokens; ++t)
      run_chains<1>(weights, values + t * links, links, sums + t * stride, stride);
  }
}

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
