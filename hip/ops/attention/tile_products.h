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

  ISOBIT_DEVICE void score() const {
    each_pass([&](int /*pass*/, int start) { score(start); });
  }

  // Where tiles are recorded, the totals are this tile's sums.
  ISOBIT_DEVICE void add_values() {
    each_pass([&](int pass, int start) { add_values(start, totals_[pass]); });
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
  static_assert(kSliceColumns == kTileKeys);
  using Sums = float[kGroups][2][Unit::kRows][Unit::kSums];
  using Columns = uint32_t[2][device::kGridWords];

  // `start` is the unit's first column.
  template <class Body>
  ISOBIT_DEVICE static void each_pass(const Body& body) {
    ISOBIT_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      const int start = pass * kPassColumns + threadIdx.x / Unit::kLanes * 2 * Unit::kColumns;
      if (start < kTileKeys) body(pass, start);
    }
  }

  ISOBIT_DEVICE void score(int start) const {
    Sums sums = {};
    const Cache& cache = work_.cache;
    ISOBIT_NO_UNROLL
    for (int part = Unit::part(lane()); part < 4 * ceil_div(cache.key_runs, 16);
         part += Unit::kParts) {
      const int first_run = part / 4 * 16 + part % 4;
      Columns keys;
      ISOBIT_UNROLL
      for (int set = 0; set < 2; ++set) {
        const uint32_t key = shared_.runs[start + 2 * Unit::column(lane()) + set];
        gather(keys[set], [&](int run) {
          const bool exists = key != Place::kNone && first_run + run < cache.key_runs;
          return exists ? platform::load_aligned<device::Vector>(cache.run(key + first_run + run))
                        : device::Vector{};
        });
      }
      add_products(sums, shared_.queries, first_run, keys);
    }
    each_pair(sums, start, [&](int row, int key, float even, float odd) {
      *reinterpret_cast<platform::HalfVector*>(&shared_.scores[row][key]) = {
          {numerics::bits_of(even), numerics::bits_of(odd)}};
    });
  }

  ISOBIT_DEVICE void add_values(int start, Sums& totals) const {
    if (share_.first_column + start >= work_.cache.value_width()) return;
    const int column = share_.first_column + start + 2 * Unit::column(lane());
    Sums sums = {};
    ISOBIT_NO_UNROLL
    for (int quarter = Unit::part(lane()); quarter < 4; quarter += Unit::kParts) {
      Columns values;
      ISOBIT_UNROLL
      for (int word = 0; word < device::kGridWords; ++word) {
        const int key = (word / 4 * 4 + quarter) * kRun + word % 4 * 2;
        const uint32_t first = value_pair(key, column);
        const uint32_t second = value_pair(key + 1, column);
        values[0][word] = platform::permute_bytes(first, second, 0x5410);
        values[1][word] = platform::permute_bytes(first, second, 0x7632);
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

  [[nodiscard]] ISOBIT_DEVICE uint32_t value_pair(int key, int column) const {
    const Cache& cache = work_.cache;
    const uint32_t start = shared_.runs[key];
    if (start == Place::kNone || column >= cache.value_width()) return 0;
    return platform::load_aligned<uint32_t>(cache.run(start + cache.key_runs) +
                                            ptrdiff_t{2} * column);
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
  Sums totals_[kPasses] = {};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
