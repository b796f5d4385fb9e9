// One team's terms of the projection on the grid, for a chunk of a tile of eight tokens.
//
// A lane holds eight columns of every stream of one token. The matrix unit's upper rows take the
// high bytes of the tile's integers and its lower rows the low bytes, so a lane gets all four
// partial sums of its own token. The only order to keep is that of the squares.
#pragma once

#include "ops/mhc/steps.h"
#include "platform/bulk_copy.h"
#include "platform/bytes.h"
#include "platform/extremes.h"
#include "platform/matrix.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

inline constexpr int kTileTokens = 8;
// A lane's weights: a run for each stream, in each of the matrix unit's turns at eight rows.
inline constexpr int kWeightRuns = kGateRows / 8 * kStreams;

struct alignas(16) ChunkSums {
  float rows[kTileTokens][kGateRows];
  float squares[kTileTokens];
};

// One token's slice in shared memory. Neighbouring tokens start 16 banks apart.
struct TokenSlice {
  Vector lines[kStreams][kTeam];
  Vector unused[4];
};

// The part of a packed chunk that a team always reads from shared memory.
struct ChunkScales {
  Vector factors[kTeam];
  float steps[kGateRows];
};

#if ISOBIT_BULK_COPY

// Where a lane is in its team's chunk.
struct ChunkLane {
  using Unit = platform::MmaUnit;
  static constexpr int kRun = kChunkColumns / Unit::kParts;
  static_assert(kWeightRuns * Unit::kColumns == kGateRows * kStreams && Unit::kSums == 2);

  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  ISOBIT_DEVICE static int token() { return Unit::first_row(lane()); }
  ISOBIT_DEVICE static int part() { return Unit::part(lane()); }

  // In a tile, for the team that has this chunk of the slice.
  ISOBIT_DEVICE static Vector& run_in(TokenSlice (&tile)[kTileTokens], int chunk, int stream) {
    return tile[token()].lines[stream][chunk * Unit::kParts + part()];
  }

  // For a chunk past H. A lane clears what it would write.
  ISOBIT_DEVICE static void clear(ChunkSums& sums) {
    ISOBIT_UNROLL
    for (int row = 0; row < kGateRows; row += Unit::kColumns) {
      float* own = &sums.rows[token()][row + Unit::first_sum(lane())];
      own[0] = own[1] = 0;
    }
    if (part() == 0) sums.squares[token()] = 0;
  }
};

// One token's sum over a slice's chunks, for a row or, if that is past `rows`, for the squares.
class SliceSum {
 public:
  ISOBIT_DEVICE SliceSum(const ChunkSums* chunks, int token, int row, int rows)
      : first_(row < rows ? &chunks->rows[token][row] : &chunks->squares[token]) {}

  // Of the slice that is this many after `chunks`.
  [[nodiscard]] ISOBIT_DEVICE float total(unsigned later = 0) const {
    constexpr unsigned kApart = sizeof(ChunkSums) / sizeof(float);
    float terms[kSliceChunks];
    ISOBIT_UNROLL
    for (int c = 0; c < kSliceChunks; ++c) terms[c] = first_[(later * kSliceChunks + c) * kApart];
    return device::sum_tree<kSliceChunks>(terms);
  }

 private:
  const float* first_;
};

template <class Format>
class ChunkTerms : ChunkLane {
  enum Limb { kHigh, kLow };
  // With this added, an integer's upper byte is the high limb that goes with a signed low one.
  static constexpr int kBias = 128;

 public:
  struct Stream {
    Vector run;
    Vector factors[2];
  };

  ISOBIT_DEVICE static Stream read(const Vector& run, const ChunkScales& scales, int stream) {
    const Vector* factors = &scales.factors[2 * (stream * Unit::kParts + part())];
    return {run, {factors[0], factors[1]}};
  }

  // For each stream in order.
  ISOBIT_DEVICE void level(int stream, const Stream& given) {
    Floats<kRun>& values = values_[stream] = unpack<Format>(given.run);
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      chains_[k] = __builtin_fmaf(values.at[k], values.at[k], chains_[k]);
      values.at[k] *= numerics::float_of(given.factors[k / 4].word[k % 4]);
    }
  }

  // After the last stream.
  ISOBIT_DEVICE void measure(ChunkSums& sums) {
    scale_ = ValueGauge(peak()).scale();
    const float squares = sum_lanes<Unit::kParts>(device::sum_tree<kRun>(chains_));
    if (part() == 0) sums.squares[token()] = squares;
  }

  // weights(run) gives ChunkWeights::limbs of that run.
  template <class Weights>
  ISOBIT_DEVICE void multiply(const Weights& weights, const ChunkScales& scales,
                              ChunkSums& sums) const {
    const float gain = gain_for(scale_);
    Unit::RowWords limbs[kStreams];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) split(values_[i], gain, limbs[i]);
    ISOBIT_UNROLL
    for (int turn = 0; turn < kWeightRuns / kStreams; ++turn) {
      const int row = turn * Unit::kColumns + Unit::first_sum(lane());
      const auto steps = platform::load_words<Unit::kSums>(&scales.steps[row]);
      Unit::Sums by_high = {};
      Unit::Sums by_low = {};
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        const Vector run = weights(turn * kStreams + i);
        Unit::multiply(by_high, limbs[i], {run.word[0], run.word[1]});
        Unit::multiply(by_low, limbs[i], {run.word[2], run.word[3]});
      }
      ISOBIT_UNROLL
      for (int k = 0; k < Unit::kSums; ++k) {
        const int32_t total = 256 * by_high[kHigh][k] + by_high[kLow][k] + by_low[kHigh][k] +
                              (by_low[kLow][k] >> kDroppedBits);
        sums.rows[token()][row + k] =
            static_cast<float>(total) * scale_ * numerics::float_of(steps.word[k]);
      }
    }
  }

 private:
  ISOBIT_DEVICE static void split(const Floats<kRun>& values, float gain, Unit::RowWords& limbs) {
    const auto biased = [&](int k) {
      return numerics::bits_of(__builtin_fmaf(values.at[k], gain, numerics::kWholeOrigin + kBias));
    };
    ISOBIT_UNROLL
    for (int w = 0; w < Unit::kWords; ++w) {
      const uint32_t first = platform::permute_bytes(biased(4 * w), biased(4 * w + 1), 0x5140);
      const uint32_t second = platform::permute_bytes(biased(4 * w + 2), biased(4 * w + 3), 0x5140);
      limbs[kHigh][w] = platform::permute_bytes(first, second, 0x7632);
      limbs[kLow][w] = platform::permute_bytes(first, second, 0x5410) ^ 0x80808080U;
    }
  }

  [[nodiscard]] ISOBIT_DEVICE float peak() const {
    using platform::larger_or_nan;
    float peaks[kStreams];
    ISOBIT_UNROLL
    for (int k = 0; k < kStreams * kRun; ++k) {
      const float size = __builtin_fabsf(values_[k / kRun].at[k % kRun]);
      peaks[k / kRun] = k % kRun == 0 ? size : larger_or_nan(peaks[k / kRun], size);
    }
    float peak =
        larger_or_nan(larger_or_nan(peaks[0], peaks[1]), larger_or_nan(peaks[2], peaks[3]));
    peak = larger_or_nan(peak, platform::shuffle_xor<kTeam>(peak, 1));
    return larger_or_nan(peak, platform::shuffle_xor<kTeam>(peak, 2));
  }

  Floats<kRun> values_[kStreams];
  float chains_[kRun] = {};
  float scale_ = 0;
};

#endif

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
