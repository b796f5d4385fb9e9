// From a tile's products with keys to the weights of its values, in registers.
//
// kChains / kOwn neighbouring lanes share a query, and each has kOwn whole chains of its sums. A
// lane does so for kRows queries at once.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/trees.h"
#include "device/vectors.h"
#include "numerics/tanh.h"
#include "ops/attention/schedule.h"
#include "platform/extremes.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

inline constexpr int kChainLength = kTileKeys / kChains;

// A tile's steps in shared memory, each lane's together and in different banks.
template <int kOwn>
struct TileSteps {
  static constexpr int kVectors = kChainLength * kOwn / 4;
  using Table = device::Vector[kChains / kOwn][kVectors + 1];

  Table keys;
  Table values;

  ISOBIT_DEVICE static float& at(Table& table, unsigned key) {
    return reinterpret_cast<float*>(table[key % kChains / kOwn])[key / kChains * kOwn + key % kOwn];
  }
};

// What a lane keeps of a query.
struct QueryState {
  float gain;
  Range seen;
  Progress progress;
};

template <int kRows, int kOwn>
class Softmax {
 public:
  // A matrix unit gives two rows, whether or not both are used.
  using Values = float[kChainLength][kOwn][kOwn];
  static_assert(kRows <= kOwn);

  ISOBIT_DEVICE Softmax(Values& values, const QueryState (&queries)[kRows], int32_t tile)
      : values_(values), queries_(queries), first_key_(tile * kTileKeys) {
    ISOBIT_UNROLL
    for (const QueryState& query : queries) {
      sees_all_ =
          sees_all_ && query.seen.begin <= first_key_ && query.seen.end >= first_key_ + kTileKeys;
    }
  }

  // Leaves weights that `gains` and then f16 put on the grid.
  ISOBIT_DEVICE void weigh(const Scoring& scoring, const TileSteps<kOwn>& steps,
                           TileHead (&heads)[kRows], float (&gains)[kRows]) {
    multiply_by(steps.keys);
    if (scoring.cap > 0) {
      each([&](float& score, int /*i*/, int row, int /*chain*/) {
        score = numerics::tanh(score * queries_[row].gain);
      });
    }
    if (!sees_all_) mask_with(kMasked);
    bool sound[kRows];
    to_masses(scoring, heads, sound);
    if (!sees_all_) mask_with(0);
    float masses[kRows];
    add_up(masses);
    multiply_by(steps.values);
    add_up(gains);
    ISOBIT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      heads[row].mass = sound[row] ? masses[row] : kNaN;
      heads[row].worth = TileHead::worth_of(gains[row]);
      gains[row] = TileHead::gain_of(gains[row]);
    }
  }

 private:
  static constexpr int kLanes = kChains / kOwn;

  ISOBIT_DEVICE static int lane() { return threadIdx.x % kLanes; }

  template <class Body>
  ISOBIT_DEVICE void each(const Body& body) {
    ISOBIT_UNROLL
    for (int i = 0; i < kChainLength; ++i) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRows * kOwn; ++k)
        body(values_[i][k / kOwn][k % kOwn], i, k / kOwn, k % kOwn);
    }
  }

  ISOBIT_DEVICE void multiply_by(const typename TileSteps<kOwn>::Table& table) {
    ISOBIT_UNROLL
    for (int first = 0; first < kChainLength * kOwn; first += 4) {
      const device::Floats<4> steps = device::floats_of(table[lane()][first / 4]);
      ISOBIT_UNROLL
      for (int k = 0; k < 4 * kRows; ++k) {
        const int key = first + k / kRows;
        values_[key / kOwn][k % kRows][key % kOwn] *= steps.at[k / kRows];
      }
    }
  }

  // A bit for each of the lane's keys that lies before a position.
  [[nodiscard]] ISOBIT_DEVICE uint32_t keys_before(int32_t position) const {
    const int32_t place = Range{0, kTileKeys}.clamp(position - first_key_);
    const int count =
        place / kChains * kOwn + Range{0, kOwn}.clamp(place % kChains - lane() * kOwn);
    return count < 32 ? (1U << count) - 1 : ~0U;
  }

  ISOBIT_DEVICE void mask_with(float unseen) {
    uint32_t seen[kRows];
    ISOBIT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      seen[row] = keys_before(queries_[row].seen.end) & ~keys_before(queries_[row].seen.begin);
    }
    each([&](float& value, int i, int row, int chain) {
      value = (seen[row] >> (i * kOwn + chain) & 1) != 0 ? value : unseen;
    });
  }

  ISOBIT_DEVICE void to_masses(const Scoring& scoring, TileHead (&heads)[kRows],
                               bool (&sound)[kRows]) {
    float peaks[kRows][kOwn] = {};
    each([&](float score, int i, int row, int chain) {
      peaks[row][chain] = i == 0 ? score : platform::larger_or_nan(peaks[row][chain], score);
    });
    float slopes[kRows];
    ISOBIT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      float peak = platform::larger_or_nan(peaks[row][0], peaks[row][kOwn - 1]);
      ISOBIT_UNROLL
      for (int distance = 1; distance < kLanes; distance *= 2) {
        peak = platform::larger_or_nan(peak, platform::shuffle_xor<kLanes>(peak, distance));
      }
      sound[row] = peak == peak && numerics::is_finite(queries_[row].gain);
      slopes[row] = scoring.slope(queries_[row].gain);
      heads[row].top = top_above(peak * slopes[row]);
    }
    each([&](float& score, int /*i*/, int row, int /*chain*/) {
      score = mass_at(platform::saturated_fma(score, slopes[row] * (-1 / kOctaves),
                                              heads[row].top * (1 / kOctaves)));
    });
  }

  ISOBIT_DEVICE void add_up(float (&sums)[kRows]) {
    float chains[kRows][kOwn] = {};
    each([&](float value, int i, int row, int chain) {
      chains[row][chain] = i == 0 ? value : chains[row][chain] + value;
    });
    ISOBIT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row] = device::sum_lanes<kLanes>(device::sum_tree<kOwn>(chains[row]));
    }
  }

  Values& values_;
  const QueryState (&queries_)[kRows];
  int32_t first_key_;
  bool sees_all_ = true;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
