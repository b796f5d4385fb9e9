// The kernels of `projection = grid` for any number of streams, any H and any alignment.
#pragma once

#include "ops/mhc/generic_kernels.h"
#include "platform/lane_integers.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// A block owns a chunk. A team finds the factors of one stream, and then rounds whole rows, with a
// column in each lane.
struct PackKernel {
  static constexpr int kThreads = kMaxStreams * kTeam;
  static constexpr bool kWritesWeights = true;
  using Params = PackProblem;

  struct Shared {
    float factors[kMaxStreams][kChunkColumns];
  };

  ISOBIT_DEVICE static void run(const Params& problem, Shared& shared) {
    const auto& packed = problem.packed;
    const auto chunk = static_cast<int>(blockIdx.x);
    const auto lane = static_cast<int>(threadIdx.x % kTeam);
    const int team = own_team();
    const int column = chunk * kChunkColumns + lane;
    if (team < packed.streams) {
      packed.factors(chunk)[threadIdx.x] = shared.factors[team][lane] =
          problem.factor(team, column);
    }
    __syncthreads();
    ISOBIT_NO_UNROLL
    for (int row = team; row < packed.padded_rows(); row += kMaxStreams) {
      const int streams = row < packed.rows ? packed.streams : 0;
      const auto levelled = [&](int i) {
        return levelled_weight(problem.weight(row, i, column), shared.factors[i][lane]);
      };
      uint32_t largest = 0;
      ISOBIT_NO_UNROLL
      for (int i = 0; i < streams; ++i) {
        largest = device::larger(largest, numerics::magnitude_bits(levelled(i)));
      }
      const float peak = numerics::float_of(platform::largest_of_lanes<kTeam>(largest));
      if (lane == 0) packed.steps(chunk)[row] = weight_step(peak);
      ISOBIT_NO_UNROLL
      for (int i = 0; i < streams; ++i) {
        packed.weights(chunk, row)[i * kChunkColumns + lane] = whole_weight(levelled(i), peak);
      }
    }
  }
};

// A block owns one slice of a token. A thread first rounds a column, and then sums one row of one
// chunk at a time. The orders to keep are the pairs of columns and the pairs of chunks.
struct GenericGridKernel {
  static constexpr int kThreads = kSliceColumns;
  using Users = GenericPreUsers;
  using Params = PreWork;

  struct Shared {
    // The extra column spreads the chunks over the banks.
    int16_t integers[kSliceChunks][kMaxStreams * kChunkColumns + 2];
    float scales[kSliceChunks];
    float squares[kSliceChunks];
  };

  ISOBIT_DEVICE static void round_column(const Params& work, int64_t token, int slice,
                                         Shared& shared) {
    const auto column = static_cast<int>(slice * kSliceColumns + threadIdx.x);
    const auto lane = static_cast<int>(threadIdx.x % kTeam);
    const unsigned own = threadIdx.x / kTeam;
    float levelled[kMaxStreams] = {};
    float squares = 0;
    uint32_t largest = 0;
    ISOBIT_UNROLL
    for (int i = 0; i < kMaxStreams; ++i) {
      if (i >= work.streams || column >= work.hidden) continue;
      const float value = device::widen_half(
          device::read_array<uint16_t>(work.residual.at(token, i), column), work.dtype);
      squares = __builtin_fmaf(value, value, squares);
      levelled[i] = value * work.packed.factors(column / kChunkColumns)[i * kChunkColumns + lane];
      largest = device::larger(largest, numerics::magnitude_bits(levelled[i]));
    }
    const ValueGauge gauge(numerics::float_of(platform::largest_of_lanes<kTeam>(largest)));
    squares = sum_lanes<kTeam>(squares);
    if (lane == 0) shared.scales[own] = gauge.scale();
    if (lane == 0) shared.squares[own] = squares;
    ISOBIT_UNROLL
    for (int i = 0; i < kMaxStreams; ++i) {
      shared.integers[own][i * kChunkColumns + lane] = static_cast<int16_t>(
          numerics::bits_of(__builtin_fmaf(levelled[i], gauge.gain(), numerics::kWholeOrigin)));
    }
  }

  ISOBIT_DEVICE static int32_t total(const int16_t* integers, const int16_t* weights, int count) {
    constexpr int kAtOnce = sizeof(Vector) / sizeof(int16_t);
    int32_t high = 0;
    int32_t low = 0;
    ISOBIT_NO_UNROLL
    for (int first = 0; first < count; first += kAtOnce) {
      const auto run = platform::load_aligned<Vector>(weights + first);
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int32_t product =
            integers[first + k] * static_cast<int16_t>(run.word[k / 2] >> (k % 2 * 16));
        high += product >> kDroppedBits;
        low += product & ((1 << kDroppedBits) - 1);
      }
    }
    return high + (low >> kDroppedBits);
  }

  ISOBIT_DEVICE static void run(const Params& work, Shared& shared) {
    const int64_t record = blockIdx.x;
    const auto slice = static_cast<int>(blockIdx.x % work.slices());
    round_column(work, blockIdx.x / work.slices(), slice, shared);
    __syncthreads();
    if (threadIdx.x == 0)
      work.slice_squares[record] = device::sum_tree<kSliceChunks>(shared.squares);

    const auto own = static_cast<int>(threadIdx.x % kSliceChunks);
    const int chunk = slice * kSliceChunks + own;
    ISOBIT_NO_UNROLL
    for (int first = 0; first < work.rows; first += kThreads / kSliceChunks) {
      const auto row = static_cast<int>(first + threadIdx.x / kSliceChunks);
      float term = 0;
      if (row < work.rows && chunk * kChunkColumns < work.hidden) {
        const int32_t whole =
            total(shared.integers[own], work.packed.weights(chunk, row), work.packed.values());
        term = static_cast<float>(whole) * shared.scales[own] * work.packed.steps(chunk)[row];
      }
      term = sum_lanes<kSliceChunks>(term);
      if (own == 0 && row < work.rows) work.slice_sums[record * work.rows + row] = term;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
