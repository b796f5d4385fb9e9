// One matrix unit's part in the two products of tile_kernel.h. Its rows are queries, from shared
// memory. It has two sets of columns: keys, or the even and odd columns of values.
//
// Both products are exact, so a lane's quarter of the depth is every fourth run, which suits loads.
#pragma once

#include <cstdint>

#include "device/grid_product.h"
#include "ops/attention/share.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

template <class Unit, int kRows, int kThreads, class Shared>
class TileProducts {
 public:
  ISOBIT_DEVICE TileProducts(const Attend& work, const Share& share, Shared& shared)
      : work_(work), share_(share), shared_(shared) {}

  // With a float unit, which leaves registers free, a tile's first loads start here.
  ISOBIT_DEVICE void fetch_keys(int32_t tile) {
    if constexpr (kFetchesAhead) load_keys(tile, start_of(0), Unit::part(lane()), keys_);
  }
  ISOBIT_DEVICE void fetch_values(int32_t tile) {
    if constexpr (kFetchesAhead) load_values(tile, start_of(0), Unit::part(lane()), values_);
  }

  ISOBIT_DEVICE void score(int32_t tile) {
    each_pass([&](int /*pass*/, int start) { score(tile, start); });
  }

  // Where tiles are recorded, the totals are this tile's sums.
  ISOBIT_DEVICE void add_values(int32_t tile) {
    each_pass([&](int pass, int start) { add_values(tile, start, totals_[pass]); });
  }

  ISOBIT_DEVICE void write() const {
    each_pass([&](int pass, int start) {
      each_pair(totals_[pass], share_.first_column + start,
                [&](int row, int column, float even, float odd) {
                  if (row >= share_.item.rows.size()) return;
                  shared_.rows[row].destination.write_pair(column, work_.cache.value_width(), even,
                                                           odd);
                });
    });
  }

 private:
  static constexpr int kGroups = kRows / platform::kUnitRows;
  static constexpr int kPassColumns = kThreads / Unit::kLanes * 2 * Unit::kColumns;
  static constexpr int kPasses = ceil_div(kTileKeys, kPassColumns);
  static constexpr bool kFetchesAhead = requires { requires Unit::kInFloats; };
  static_assert(!kFetchesAhead || (Unit::kParts == 4 && kPassColumns == kTileKeys));
  static_assert(kSliceColumns == kTileKeys);
  using Sums = float[kGroups][2][Unit::kRows][Unit::kSums];
  using Columns = uint32_t[2][device::kGridWords];

  using Pairs = uint32_t[2 * device::kGridWords];  // Two columns of each of a lane's keys.

  // The unit's first column.
  ISOBIT_DEVICE static int start_of(int pass) {
    return pass * kPassColumns + threadIdx.x / Unit::kLanes * 2 * Unit::kColumns;
  }

  template <class Body>
  ISOBIT_DEVICE static void each_pass(const Body& body) {
    ISOBIT_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      if (kPassColumns <= kTileKeys || start_of(pass) < kTileKeys) body(pass, start_of(pass));
    }
  }

  ISOBIT_DEVICE void load_keys(int32_t tile, int start, int first_run, Columns& keys) const {
    const Cache& cache = work_.cache;
    ISOBIT_UNROLL
    for (int set = 0; set < 2; ++set) {
      const uint32_t key = shared_.runs[tile % 2][start + 2 * Unit::column(lane()) + set];
      const auto* runs = reinterpret_cast<const device::Vector*>(cache.run(key + first_run));
      gather(keys[set], [&](int run) {
        return key != Place::kNone && first_run + run < cache.key_runs ? runs[run]
                                                                       : device::Vector{};
      });
    }
  }

  ISOBIT_DEVICE void load_values(int32_t tile, int start, int quarter, Pairs& pairs) const {
    const Cache& cache = work_.cache;
    const int column = share_.first_column + start + 2 * Unit::column(lane());
    const uint8_t* first = cache.run(cache.key_runs) + ptrdiff_t{2} * column;
    const auto* places = reinterpret_cast<const device::Vector*>(shared_.runs[tile % 2]);
    ISOBIT_UNROLL
    for (int four = 0; four < kTileKeys / 16; ++four) {
      const device::Vector runs = places[(four / 2 * 4 + quarter) * 2 + four % 2];
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) {
        const bool exists = runs.word[k] != Place::kNone && column < cache.value_width();
        pairs[4 * four + k] =
            exists ? platform::load_aligned<uint32_t>(first + uint64_t{runs.word[k]} * kRunBytes)
                   : 0;
      }
    }
  }

  ISOBIT_DEVICE void score(int32_t tile, int start) {
    Sums sums = {};
    ISOBIT_NO_UNROLL
    for (int part = Unit::part(lane()); part < 4 * ceil_div(work_.cache.key_runs, 16);
         part += Unit::kParts) {
      const int first_run = part / 4 * 16 + part % 4;
      if (!kFetchesAhead || part >= 4) load_keys(tile, start, first_run, keys_);
      add_products(sums, shared_.queries, first_run, keys_);
    }
    each_pair(sums, start, [&](int row, int key, float even, float odd) {
      *reinterpret_cast<platform::HalfVector*>(&shared_.scores[row][key]) = {
          {numerics::bits_of(even), numerics::bits_of(odd)}};
    });
  }

  ISOBIT_DEVICE void add_values(int32_t tile, int start, Sums& totals) {
    if (share_.first_column + start >= work_.cache.value_width()) return;
    Sums sums = {};
    ISOBIT_NO_UNROLL
    for (int turn = 0; turn < 4 / Unit::kParts; ++turn) {
      const int quarter = Unit::part(lane()) + turn * Unit::kParts;
      if constexpr (!kFetchesAhead) load_values(tile, start, quarter, values_);
      Columns values;
      ISOBIT_UNROLL
      for (int word = 0; word < device::kGridWords; ++word) {
        values[0][word] = platform::permute_bytes(values_[2 * word], values_[2 * word + 1], 0x5410);
        values[1][word] = platform::permute_bytes(values_[2 * word], values_[2 * word + 1], 0x7632);
      }
      add_products(sums, shared_.weights, quarter, values);
    }
    ISOBIT_UNROLL
    for (int i = 0; i < kGroups * Unit::kRows; ++i) {
      const int group = i / Unit::kRows;
      const int r = i % Unit::kRows;
      if (row(group, r) >= share_.item.rows.size()) continue;
      ISOBIT_UNROLL
      for (int k = 0; k < 2 * Unit::kSums; ++k) {
        const float sum = sums[group][k % 2][r][k / 2];
        float& total = totals[group][k % 2][r][k / 2];
        if (Share::records_tiles()) {
          total = sum;
        } else {
          const Blend blend = shared_.rows[row(group, r)].blend;
          total = __builtin_fmaf(sum, blend.take, total * blend.keep);
        }
      }
    }
  }

  ISOBIT_DEVICE static int lane() { return threadIdx.x % Unit::kLanes; }
  ISOBIT_DEVICE static int row(int group, int r) {
    return platform::kUnitRows * group + Unit::first_row(lane()) + r * 16 / Unit::kRows;
  }

  template <class Load>
  ISOBIT_DEVICE static void gather(uint32_t (&words)[device::kGridWords], const Load& load) {
    ISOBIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const device::Vector run = load(4 * i);
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) words[4 * i + k] = run.word[k];
    }
  }

  template <class Body>
  ISOBIT_DEVICE static void each_pair(const Sums& sums, int start, const Body& body) {
    ISOBIT_UNROLL
    for (int i = 0; i < kGroups * Unit::kRows * Unit::kSums; ++i) {
      const int group = i / Unit::kSums / Unit::kRows;
      const int r = i / Unit::kSums % Unit::kRows;
      const int j = i % Unit::kSums;
      body(row(group, r), start + 2 * (Unit::first_sum(lane()) + j * Unit::kSumStep),
           sums[group][0][r][j], sums[group][1][r][j]);
    }
  }

  template <int kStride>
  ISOBIT_DEVICE void add_products(Sums& sums, const device::Vector (&rows)[kRows][kStride],
                                  int first_run, const Columns& columns) const {
    ISOBIT_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      if (platform::kUnitRows * group >= share_.item.rows.size()) break;
      uint32_t words[Unit::kRows][device::kGridWords];
      ISOBIT_UNROLL
      for (int r = 0; r < Unit::kRows; ++r) {
        gather(words[r], [&](int run) { return rows[row(group, r)][first_run + run]; });
      }
      const device::GridProduct<Unit> product(words);
      ISOBIT_UNROLL
      for (int set = 0; set < 2; ++set) {
        float more[Unit::kRows][Unit::kSums] = {};
        product.add_to(more, columns[set]);
        ISOBIT_UNROLL
        for (int k = 0; k < Unit::kRows * Unit::kSums; ++k) {
          sums[group][set][k / Unit::kSums][k % Unit::kSums] +=
              more[k / Unit::kSums][k % Unit::kSums];
        }
      }
    }
  }

  const Attend& work_;
  const Share& share_;
  Shared& shared_;
  Columns keys_ = {};
  Pairs values_ = {};
  Sums totals_[kPasses] = {};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
