// A team's chunk of the projection on the grid, whose weights stay in its registers.
//
// A lane holds eight columns of every stream of one token. The matrix unit's upper rows take the
// high bytes of the tile's integers and its lower rows the low bytes, so a lane gets all four
// partial sums of its own token. The only order to keep is that of the squares.
#pragma once

#include "ops/mhc/staged_storage.h"
#include "platform/bytes.h"
#include "platform/extremes.h"
#include "platform/matrix.h"
#include "platform/prefetch.h"
#include "platform/staging.h"

#if ISOBIT_BULK_COPY
namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kSlices>
class StagedChunk {
  using Unit = platform::MmaUnit;
  using Storage = StagedStorage<kSlices>;
  static constexpr int kRowTiles = kStagedRows / Unit::kColumns;
  static constexpr int kRun = kChunkColumns / Unit::kParts;
  enum Limb { kHigh, kLow };
  // With this added, an integer's upper byte is the high limb that goes with a signed low one.
  static constexpr int kBias = 128;

 public:
  // Takes the kernel's turn, as late as it can.
  ISOBIT_DEVICE StagedChunk(const StagedParams& params, Storage& shared, int team)
      : params_(params),
        shared_(shared),
        team_(team),
        exists_(own_chunk() * kChunkColumns < params.pre.hidden) {
    const PreWork& work = params.pre;
    // What does not exist repeats what does.
    const int chunk = exists_ ? own_chunk() : 0;
    const float* own_factors = work.packed.factors(chunk) + 4 * lane();
    const float* step_at = work.packed.steps(chunk) + std::min(lane(), work.rows - 1);
    const int16_t* firsts[kRowTiles];
    platform::prefetch(own_factors);
    platform::prefetch(step_at);
    ISOBIT_UNROLL
    for (int t = 0; t < kRowTiles; ++t) {
      const int row = std::min(t * Unit::kColumns + Unit::column(lane()), work.rows - 1);
      firsts[t] = work.packed.weights(chunk, row) + part() * kRun;
      platform::prefetch(firsts[t]);
    }
    // A cluster's blocks are too large to start much before their turn.
    if (kSlices > 1 || !work.packed_is_ready) platform::take_turn();
    const auto factors = platform::load_aligned<Vector>(own_factors);
    const float own_step = *step_at;
    Vector runs[kRowTiles][kStreams];
    ISOBIT_UNROLL
    for (int k = 0; k < kRowTiles * kStreams; ++k) {
      runs[k / kStreams][k % kStreams] =
          platform::load_aligned<Vector>(firsts[k / kStreams] + k % kStreams * kChunkColumns);
    }
    platform::issue_loads();
    ISOBIT_UNROLL
    for (int k = 0; k < kRowTiles * kStreams; ++k) {
      split_weights(runs[k / kStreams][k % kStreams], weights_[k / kStreams][k % kStreams]);
    }
    shared.factors[team][lane()] = factors;
    if (!exists_) {
      for (auto& stage : shared.sums) clear(stage[team]);
    }
    if (lane() < kStagedRows) shared.steps[team][lane()] = own_step;
    shared.once().reach(Storage::kStarted);
    platform::take_turn();
  }

  // mhc_post, in the tile's stage.
  ISOBIT_DEVICE void mix(int tile) const {
    auto& stage = shared_.tiles[stage_of(tile)];
    auto& lines = stage.tokens[token()].lines;
    if (exists_ && token() < params_.tokens_from(tile)) {
      // Half a run at a time, to save registers. Tokens two apart start with different halves.
      ISOBIT_NO_UNROLL
      for (int turn = 0; turn < 2; ++turn) {
        const auto half = [&](typename Storage::Line& line) -> platform::HalfVector& {
          return reinterpret_cast<platform::HalfVector*>(
              &line[own_run()])[turn ^ (token() / 2 % 2)];
        };
        platform::HalfVector streams[kStreams];
        ISOBIT_UNROLL
        for (int i = 0; i < kStreams; ++i) streams[i] = half(lines[i]);
        mix_streams<Format>(platform::HalfVector(half(lines[kStreams])), streams,
                            stage.tokens[token()].post, stage.comb[token()], streams);
        ISOBIT_UNROLL
        for (int i = 0; i < kStreams; ++i) half(lines[i]) = streams[i];
      }
    }
    platform::sync_32_lanes();
  }

  ISOBIT_DEVICE void project(int tile) const {
    if (!exists_) return;
    auto& sums = shared_.sums[tile & 1][team_];
    Floats<kRun> values[kStreams];
    // Lanes past the last token repeat it, which keeps the gates' divisions off their slow path.
    const int member = std::min(token(), params_.tokens_from(tile) - 1);
    const float squares = read_levelled(tile, member, values);
    if constexpr (!Storage::kKeepersSquare) {
      const float all_squares = sum_lanes<Unit::kParts>(squares);
      if (part() == 0) sums.squares[token()] = all_squares;
    }

    const ValueGauge gauge(peak_of(values));
    const float gain = gain_for(gauge.scale());
    const int first_row = Unit::first_sum(lane());
    Unit::RowWords limbs[kStreams];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) split_values(values[i], gain, limbs[i]);
    ISOBIT_UNROLL
    for (int t = 0; t < kRowTiles; ++t) {
      const float* own_steps = &shared_.steps[team_][t * Unit::kColumns + first_row];
      const auto step_words = platform::load_words<Unit::kSums>(own_steps);
      Unit::Sums by_high = {};
      Unit::Sums by_low = {};
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        Unit::multiply(by_high, limbs[i], weights_[t][i][kHigh]);
        Unit::multiply(by_low, limbs[i], weights_[t][i][kLow]);
      }
      ISOBIT_UNROLL
      for (int k = 0; k < Unit::kSums; ++k) {
        const int32_t total = 256 * by_high[kHigh][k] + by_high[kLow][k] + by_low[kHigh][k] +
                              (by_low[kLow][k] >> kDroppedBits);
        const int row = t * Unit::kColumns + first_row + k;
        sums.rows[token()][row] =
            static_cast<float>(total) * gauge.scale() * numerics::float_of(step_words.word[k]);
      }
    }
  }

 private:
  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  ISOBIT_DEVICE static int token() { return Unit::first_row(lane()); }
  ISOBIT_DEVICE static int part() { return Unit::part(lane()); }
  [[nodiscard]] ISOBIT_DEVICE int own_run() const { return team_ * Unit::kParts + part(); }
  [[nodiscard]] ISOBIT_DEVICE int own_chunk() const {
    return static_cast<int>(blockIdx.x) * kSlices * kSliceChunks + team_;
  }

  ISOBIT_DEVICE static void clear(typename Storage::ChunkSums& sums) {
    ISOBIT_UNROLL
    for (int row = 0; row < kStagedRows; row += Unit::kParts) sums.rows[token()][row + part()] = 0;
    if (part() == 0) sums.squares[token()] = 0;
  }

  // A low limb is an integer's own low byte, which also holds the carry into the high one.
  ISOBIT_DEVICE static void split_weights(const Vector& run, Unit::ColumnWords (&limbs)[2]) {
    ISOBIT_UNROLL
    for (int w = 0; w < Unit::kWords; ++w) {
      const uint32_t high = platform::permute_bytes(run.word[2 * w], run.word[2 * w + 1], 0x7531);
      const uint32_t low = platform::permute_bytes(run.word[2 * w], run.word[2 * w + 1], 0x6420);
      limbs[kHigh][w] = ((high & 0x7f7f7f7fU) + (low >> 7 & 0x01010101U)) ^ (high & 0x80808080U);
      limbs[kLow][w] = low;
    }
  }

  ISOBIT_DEVICE static void split_values(const Floats<kRun>& values, float gain,
                                         Unit::RowWords& limbs) {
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

  // Returns the sum of the lane's squares.
  ISOBIT_DEVICE float read_levelled(int tile, int member, Floats<kRun> (&values)[kStreams]) const {
    const auto& own = shared_.tiles[stage_of(tile)].tokens[member];
    Vector runs[kStreams];
    Floats<4> factors[kStreams][2];
    const auto load = [&](int i) {
      runs[i] = own.lines[i][own_run()];
      ISOBIT_UNROLL
      for (int half = 0; half < 2; ++half) {
        factors[i][half] =
            floats_of(shared_.factors[team_][2 * (i * Unit::kParts + part()) + half]);
      }
    };
    load(0);
    load(1);
    // The sums' place must be free. Waiting here also keeps the compiler from delaying those loads.
    shared_.collected().await(tile - 2);
    load(2);
    load(3);
    float chains[kRun] = {};
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) {
      values[i] = unpack<Format>(runs[i]);
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        chains[k] = __builtin_fmaf(values[i].at[k], values[i].at[k], chains[k]);
        values[i].at[k] *= factors[i][k / 4].at[k % 4];
      }
    }
    return device::sum_tree<kRun>(chains);
  }

  ISOBIT_DEVICE static float peak_of(const Floats<kRun> (&values)[kStreams]) {
    using platform::larger_or_nan;
    float peaks[kStreams];
    ISOBIT_UNROLL
    for (int k = 0; k < kStreams * kRun; ++k) {
      const float size = __builtin_fabsf(values[k / kRun].at[k % kRun]);
      peaks[k / kRun] = k % kRun == 0 ? size : larger_or_nan(peaks[k / kRun], size);
    }
    float peak =
        larger_or_nan(larger_or_nan(peaks[0], peaks[1]), larger_or_nan(peaks[2], peaks[3]));
    peak = larger_or_nan(peak, platform::shuffle_xor<kTeam>(peak, 1));
    return larger_or_nan(peak, platform::shuffle_xor<kTeam>(peak, 2));
  }

  const StagedParams& params_;
  Storage& shared_;
  const int team_;
  const bool exists_;
  Unit::ColumnWords weights_[kRowTiles][kStreams][2];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
#endif
