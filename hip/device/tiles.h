// Operands and sums of the matrix units (platform/matrix.h), several steps deep.
#pragma once

#include <cstdint>

#include "platform/matrix.h"
#include "platform/memory.h"
#include "platform/wide_matrix.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

template <class Unit>
ISOBIT_DEVICE int lane_of() {
  return static_cast<int>(threadIdx.x % Unit::kLanes);
}

// A lane's part of its rows. Its words of a row count on from one step to the next.
template <class Unit, int kSteps>
struct RowTile {
  typename Unit::RowWords steps[kSteps];

  ISOBIT_DEVICE uint32_t& word(int row, int w) {
    return steps[w / Unit::kWords][row][w % Unit::kWords];
  }
};

// Likewise of its column.
template <class Unit, int kSteps>
struct ColumnTile {
  static constexpr int kWords = kSteps * Unit::kWords;
  typename Unit::ColumnWords steps[kSteps];

  ISOBIT_DEVICE void load(const void* address) {
    const auto words = platform::load_words<kWords>(address);
    ISOBIT_UNROLL
    for (int w = 0; w < kWords; ++w) steps[w / Unit::kWords][w % Unit::kWords] = words.word[w];
  }
};

// A wide unit's columns, in shared memory. kThreads threads fill it, each with one part of one
// column: the words that it would hold in a ColumnTile.
template <class Wide, int kSteps>
struct SharedColumnTile {
  using Unit = typename Wide::Unit;
  static constexpr int kThreads = Wide::kGroups * Unit::kLanes;
  static constexpr int kWords = kSteps * Unit::kWords;
  typename Wide::Columns steps[kSteps];

  ISOBIT_DEVICE static uint32_t own_column() { return threadIdx.x / Unit::kParts; }
  ISOBIT_DEVICE uint32_t& own_word(int w) {
    return steps[w / Unit::kWords][threadIdx.x / Unit::kLanes][w % Unit::kWords][lane_of<Unit>()];
  }

  // After a thread's words have arrived, and before the barrier that hands them over.
  ISOBIT_DEVICE static void publish() { Wide::publish(); }
};

// Tiles of sums that a wide unit works on while its threads do something else. Only finish() hands
// them out, and until then the operands must stay as they are.
template <class Wide, int kTiles>
class BackgroundSums {
  using Rows = typename Wide::Unit::RowWords;
  using Columns = typename Wide::Columns;

 public:
  using Tiles = typename Wide::Sums[kTiles];

  ISOBIT_DEVICE void preset(int tile, int32_t value) {
    ISOBIT_UNROLL
    for (auto& group : sums_[tile]) {
      ISOBIT_UNROLL
      for (auto& row : group) {
        ISOBIT_UNROLL
        for (int32_t& sum : row) sum = value;
      }
    }
    platform::pin(sums_[tile]);
  }

  // `products` calls set_to_product and add_product.
  template <class Products>
  ISOBIT_DEVICE void start(const Products& products) {
    unit_.begin();
    products();
    unit_.end();
  }

  ISOBIT_DEVICE void set_to_product(int tile, const Rows& rows, const Columns& columns) {
    unit_.template start<false>(sums_[tile], rows, columns);
  }
  ISOBIT_DEVICE void add_product(int tile, const Rows& rows, const Columns& columns) {
    unit_.template start<true>(sums_[tile], rows, columns);
  }

  ISOBIT_DEVICE const Tiles& finish() {
    unit_.wait();
    platform::pin(sums_);
    return sums_;
  }

 private:
  Wide unit_;
  Tiles sums_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
