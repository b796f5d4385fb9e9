// Two branchless ways to find the codes of the entries nearest to eight values. Every thread of the
// block constructs one. A value is never a NaN, and its magnitude is below 1 + 2^-20.
#pragma once

#include <cstdint>

#include "formats/lut_tables.h"
#include "numerics/midpoint.h"
#include "ops/quantize/workspace.h"
#include "platform/target.h"

namespace isobit::quantize {
inline namespace ISOBIT_TARGET {

inline constexpr int kRun = 8;

struct TableChoice {
  const SearchTree* tree;  // Null selects `builtin`, which is NF4 or FP4.
  lut::BuiltinTable builtin;
  int code_bits;
};

constexpr SearchTree builtin_tree(lut::BuiltinTable table) {
  constexpr uint8_t kAscendingFp4[16] = {11, 10, 13, 12, 15, 14, 9, 8, 0, 1, 6, 7, 4, 5, 2, 3};
  const auto& entries = lut::kBuiltinTables.entries[table];
  SearchTree tree{};
  for (uint8_t k = 0; k < 16; ++k) tree.codes[k] = table == lut::kFp4 ? kAscendingFp4[k] : k;
  for (int k = 1; k < 16; ++k) {
    const float low = entries[tree.codes[k - 1]];
    const float high = entries[tree.codes[k]];
    // FP4's ties go towards zero, so its negative half mirrors its positive one.
    tree.bounds[node_before_leaf(k, 16)] =
        table == lut::kFp4 && k <= 8
            ? numerics::float_below(-numerics::midpoint_rounded_down(-high, -low))
            : numerics::midpoint_rounded_down(low, high);
  }
  return tree;
}

// Cell 16 + c holds the values v with floor(15 v) = c. No cell of a built-in table has two bounds,
// so one comparison settles the code.
struct Cells {
  static constexpr int kCount = 32;
  static constexpr float kPerUnit = 15;
  float bounds[kCount];
  alignas(4) uint8_t codes[kCount][4];  // Up to the bound, above it, and padding.
};

constexpr Cells cells_of(const SearchTree& tree) {
  Cells cells{};
  for (int cell = 0; cell < Cells::kCount; ++cell) {
    // A little before its first value, since 15 v is rounded. That never changes its sign.
    const float start = cell == 16 ? 0 : (static_cast<float>(cell) - 16.001F) / Cells::kPerUnit;
    int above = 1;
    while (above < 15 && start > tree.bounds[node_before_leaf(above, 16)]) ++above;
    cells.bounds[cell] = tree.bounds[node_before_leaf(above, 16)];
    cells.codes[cell][0] = tree.codes[above - 1];
    cells.codes[cell][1] = tree.codes[above];
  }
  return cells;
}

struct BuiltinSearches {
  SearchTree trees[2];
  Cells cells[2];
};

static_assert(lut::kNf4 == 0 && lut::kFp4 == 1);
constexpr BuiltinSearches kBuiltinSearches{
    {builtin_tree(lut::kNf4), builtin_tree(lut::kFp4)},
    {cells_of(builtin_tree(lut::kNf4)), cells_of(builtin_tree(lut::kFp4))}};
static __device__ const BuiltinSearches kDeviceSearches = kBuiltinSearches;

// 1 or 0, for a bound other than -0. It takes fewer instructions than a comparison and a select.
ISOBIT_DEVICE uint32_t is_above(float value, float bound) {
  return numerics::bits_of(bound - value) >> 31;
}

// For NF4 and FP4. The cells lie in 32 banks, so look-ups never conflict.
class CellSearch {
 public:
  using Shared = Cells;

  ISOBIT_DEVICE CellSearch(const TableChoice& choice, Shared& shared) : cells_(shared) {
    const Cells& cells = kDeviceSearches.cells[choice.builtin];
    if (const unsigned cell = threadIdx.x; cell < Cells::kCount) {
      shared.bounds[cell] = cells.bounds[cell];
      shared.codes[cell][0] = cells.codes[cell][0];
      shared.codes[cell][1] = cells.codes[cell][1];
    }
    __syncthreads();
  }

  ISOBIT_DEVICE static int code_bits() { return 4; }

  ISOBIT_DEVICE void find(const float (&values)[kRun], uint32_t (&codes)[kRun]) const {
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      const int cell = 16 + static_cast<int>(__builtin_floorf(values[k] * Cells::kPerUnit));
      codes[k] = cells_.codes[cell][is_above(values[k], cells_.bounds[cell])];
    }
  }

 private:
  const Cells& cells_;
};

// For any table. A level's nodes are neighbours, so the first six levels never conflict.
class TreeSearch {
 public:
  using Shared = SearchTree;

  ISOBIT_DEVICE TreeSearch(const TableChoice& choice, Shared& shared)
      : tree_(shared), levels_(choice.code_bits) {
    const SearchTree& tree =
        choice.tree != nullptr ? *choice.tree : kDeviceSearches.trees[choice.builtin];
    ISOBIT_NO_UNROLL
    for (unsigned k = threadIdx.x; k < 1U << levels_; k += blockDim.x) {
      shared.bounds[k] = tree.bounds[k];
      shared.codes[k] = tree.codes[k];
    }
    __syncthreads();
  }

  [[nodiscard]] ISOBIT_DEVICE int code_bits() const { return levels_; }

  ISOBIT_DEVICE void find(const float (&values)[kRun], uint32_t (&codes)[kRun]) const {
    uint32_t nodes[kRun];
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) nodes[k] = 2 | is_above(values[k], tree_.bounds[1]);
    ISOBIT_NO_UNROLL
    for (int level = 1; level < levels_; ++level) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        nodes[k] = nodes[k] << 1 | is_above(values[k], tree_.bounds[nodes[k]]);
      }
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) codes[k] = tree_.codes[nodes[k] - (1U << levels_)];
  }

 private:
  const SearchTree& tree_;
  int levels_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::quantize
