// Vector code: mhc_pre's projection. A batch is bound by arithmetic, so its weights are put in
// order once, and a few rows and a few tokens meet in registers. A few tokens are bound by reading
// the weights, which they take straight from their rows.
#include "ops/mhc/cpu_links.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

// Of weights that are in order at one time: all the rows of four streams.
inline constexpr int kHeldLinks = projection_rows(4) * kSteps * 4 * kRunColumns;

// One slice of some tokens.
class SliceProjection {
 public:
  SliceProjection(const PreProblem& problem, int slice)
      : problem_(problem),
        slice_(slice),
        width_(slice_width(problem, slice)),
        steps_(ceil_div(width_, kStepColumns)),
        links_(steps_ * problem.streams * kRunColumns) {}

  // With one tile of tokens, weights are used as soon as they are in order.
  void run(int64_t first, int64_t end) {
    const bool is_one_tile = end - first <= kTileTokens;
    const int held = is_one_tile ? kTileRows : kHeldLinks / links_ / kTileRows * kTileRows;
    for (int row = 0; row < problem_.rows; row += held) {
      const int rows = std::min(held, problem_.rows - row);
      read_weights(row, rows);
      for (int64_t token = first; token < end; token += kTileTokens) {
        const auto tokens = static_cast<int>(std::min<int64_t>(kTileTokens, end - token));
        if (row == 0 || !is_one_tile) read_tile(token, tokens);
        if (tokens == kTileTokens) {
          project<kTileTokens>(token, values_, row, rows);
          continue;
        }
        for (int t = 0; t < tokens; ++t) project<1>(token + t, values_ + t * kMaxLinks, row, rows);
      }
    }
  }

 private:
  // The last row fills its tile.
  void read_weights(int first_row, int rows) {
    const int n = problem_.streams;
    const int64_t line_bytes = int64_t{problem_.hidden} * sizeof(float);
    for (int r = 0; r < ceil_div(rows, kTileRows) * kTileRows; ++r) {
      const int row = first_row + std::min(r, rows - 1);
      // The next row's line, or the first row's in the next slice.
      const int64_t ahead =
          row + 1 < problem_.rows ? n * line_bytes : int64_t{sizeof(Slice)} - row * n * line_bytes;
      for (int i = 0; i < n; ++i) {
        const void* line = reinterpret_cast<const char*>(problem_.fn) + (row * n + i) * line_bytes +
                           slice_ * sizeof(Slice);
        Slice padded;
        if (width_ % kStepColumns != 0) {
          padded.fill(
              -0.F);  // The values there are 0, and adding -0 changes nothing, not even a 0.
          line = std::memcpy(padded.data(), line, width_ * sizeof(float));
        }
        put_in_links<numerics::F32>(line, ahead, steps_, n,
                                    weights_ + r * links_ + i * kRunColumns);
      }
    }
  }

  void read_tile(int64_t first, int tokens) {
    for (int t = 0; t < tokens; ++t) {
      read_links(problem_, first + t, slice_, kTileTokens * problem_.residual.token_stride,
                 values_ + t * kMaxLinks);
    }
  }

  template <int kTokens>
  void project(int64_t token, const Link* values, int first_row, int rows) {
    const int64_t slices = problem_.slices();
    const int64_t record = token * slices + slice_;
    if (first_row == 0) {
      run_chains<1, kTokens, true>(nullptr, values, links_, sums_);
      for (int t = 0; t < kTokens; ++t) problem_.slice_squares[record + t * slices] = sums_[t];
    }
    for (int row = 0; row < rows; row += kTileRows) {
      run_chains<kTileRows, kTokens, false>(weights_ + row * links_, values, links_, sums_);
      for (int t = 0; t < kTokens; ++t) {
        float* target = problem_.slice_sums + (record + t * slices) * problem_.rows + first_row;
        for (int r = 0; r < kTileRows && row + r < rows; ++r) {
          target[row + r] = sums_[t * kTileRows + r];
        }
      }
    }
  }

  Link weights_[kHeldLinks];
  Link values_[kTileTokens * kMaxLinks];
  float sums_[kTileTokens * kTileRows * kChains] = {};
  const PreProblem& problem_;
  int slice_;
  int width_;
  int steps_;
  int links_;
};

inline void project_slice(const PreWork& problem, int slice, int64_t first, int64_t end) {
  SliceProjection(problem, slice).run(first, end);
}

// One token's sums for the rows whose slices start at `rows`. Streams lie `line_bytes` apart.
HWY_NOINLINE inline void run_chains_in_place(const char* const (&rows)[kTileRows],
                                             int64_t line_bytes, int steps, int streams,
                                             const Link* values, float* sums) {
  constexpr int kPartBytes = kRunColumns * sizeof(Floats);
  for (int p = 0; p < kParts; ++p) {
    Floats chains[kTileRows];
    for (Floats& chain : chains) chain = repeat(0.F);
    const Link* link = values;
    for (int step = 0; step < steps; ++step) {
      for (int i = 0; i < streams; ++i, link += kRunColumns) {
        const int64_t offset = i * line_bytes + (step * kParts + p) * kPartBytes;
        ISOBIT_UNROLL(4)
        for (int r = 0; r < kTileRows; ++r) {
          Floats columns[kRunColumns];
          load_columns(rows[r] + offset, columns);
          ISOBIT_UNROLL(4)
          for (int k = 0; k < kRunColumns; ++k) {
            chains[r] = fused_multiply_add(columns[k], link[k].part[p], chains[r]);
          }
        }
      }
    }
    for (int r = 0; r < kTileRows; ++r) store(sums + r * kChains + p * kLanes, chains[r]);
  }
  sum_groups_in_pairs(sums, kTileRows, kChains);
}

// Up to kSpanSlices slices of up to kFewTokens tokens. H is whole steps.
inline void project_span(const PreProblem& problem, int first, int end) {
  const int n = problem.streams;
  const int64_t slices = problem.slices();
  const int64_t line_bytes = int64_t{problem.hidden} * sizeof(float);
  const auto steps = [&](int slice) { return slice_width(problem, slice) / kStepColumns; };
  Link values[kSpanSlices * kFewTokens * kMaxLinks];
  const auto links = [&](int t, int slice) {
    return values + (t * kSpanSlices + slice - first) * kSteps * n * kRunColumns;
  };
  float sums[kTileRows * kChains] = {};
  for (int t = 0; t < problem.tokens; ++t) {
    for (int slice = first; slice < end; ++slice) {
      read_links(problem, t, slice, int64_t{2} * kSliceColumns, links(t, slice));
      run_chains<1, 1, true>(nullptr, links(t, slice), steps(slice) * n * kRunColumns, sums);
      problem.slice_squares[t * slices + slice] = sums[0];
    }
  }
  for (int row = 0; row < problem.rows; row += kTileRows) {
    const int count = std::min(kTileRows, problem.rows - row);
    for (int slice = first; slice < end; ++slice) {
      const char* rows[kTileRows];
      for (int r = 0; r < kTileRows; ++r) {
        rows[r] = reinterpret_cast<const char*>(problem.fn) +
                  (row + std::min(r, count - 1)) * line_bytes * n + slice * sizeof(Slice);
      }
      for (int t = 0; t < problem.tokens; ++t) {
        run_chains_in_place(rows, line_bytes, steps(slice), n, links(t, slice), sums);
        std::copy_n(sums, count, problem.slice_sums + (t * slices + slice) * problem.rows + row);
      }
    }
  }
}

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
