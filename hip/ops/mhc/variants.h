// The variants of the mHC kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/mhc/problems.h"
#include "ops/mhc/table.h"
#include "runtime/call.h"

namespace isobit::mhc {

// How far ahead of its arithmetic the projection reads the residual.
enum class Loads { kNextStep, kWholeSlice };

// Who does what in the projection. A team is 32 threads.
struct Staging {
  Loads loads = Loads::kNextStep;
  int rows = 0;    // Of the weights, for each block. With fewer than all, blocks share a slice.
  int tokens = 0;  // For each thread.
  int teams = 0;   // For each block.
  int blocks = 1;  // That fit on a multiprocessor.
  bool overlaps = false;  // Between tiles, teams collapse the previous part of the batch.

  [[nodiscard]] constexpr int tile_tokens() const { return 2 * tokens; }
  [[nodiscard]] constexpr int block_tokens() const { return teams * tile_tokens(); }
  [[nodiscard]] constexpr bool shares_slices() const { return rows < projection_rows(4); }
  bool operator==(const Staging&) const = default;
};

// A team collapses one token for this many tiles. A part of the batch is whole turns.
inline constexpr int kTilesPerTurn = 4;

// For mhc_post_pre in place, where it launches mhc_post's part by itself.
inline constexpr int kSeparatePostThreads = 128;

inline constexpr int kCoefficientStages = 2;

// pre_in; and for mhc_post's part, post and the four rows of comb.
ISOBIT_HOST_DEVICE constexpr int coefficient_vectors(bool fused) { return fused ? 6 : 1; }

// How a variant runs `projection = grid`. Clusters collapse with no second read.
enum class GridPlan { kNone, kOneTile, kTwoLaunches, kClusters };

struct Variant : VariantBase {
  Staging staging;
  int finish_teams = 0;  // That share a row in the collapse.
  GridPlan plan = GridPlan::kNone;

  [[nodiscard]] constexpr bool is_for_grid() const { return plan != GridPlan::kNone; }
};

template <bool kFused = false>
constexpr Variant variant(std::string_view name, Staging staging, int finish_teams = 8) {
  const int weights = staging.rows * 4 * kSliceColumns * int{sizeof(float)};
  const int coefficients =
      kCoefficientStages * staging.block_tokens() * coefficient_vectors(kFused) * 16;
  return {{name, weights + coefficients}, staging, finish_teams};
}

// A name gives a block's columns.
constexpr Variant grid_variant(std::string_view name, GridPlan plan) {
  return {{name, (plan == GridPlan::kClusters ? 227 : 145) << 10, "sm_90"}, {}, 8, plan};
}

inline constexpr Variant kGenericVariant{{"generic", 4224}, {}};

// A name gives the rows, the tokens and the teams. Up to 12 rows fit in 64 KB.
inline constexpr std::array kPreVariants{
    kGenericVariant,
    variant("slice-4x1x8", {Loads::kWholeSlice, 4, 1, 8, 2}, 16),
    variant("slice-12x1x8", {Loads::kWholeSlice, 12, 1, 8, 2}),
    variant("step-12x4x8", {Loads::kNextStep, 12, 4, 8}),
    variant("step-24x2x16", {Loads::kNextStep, 24, 2, 16}),
    variant("overlap-24x2x16", {Loads::kNextStep, 24, 2, 16, 1, true}),
    grid_variant("grid-256", GridPlan::kTwoLaunches),
    grid_variant("cluster-512", GridPlan::kClusters),
    grid_variant("tile-256", GridPlan::kOneTile),
};

inline constexpr std::array kPostPreVariants{
    kGenericVariant,
    variant<true>("slice-4x1x8", {Loads::kWholeSlice, 4, 1, 8, 2}),
    variant<true>("slice-12x1x8", {Loads::kWholeSlice, 12, 1, 8}),
    variant<true>("step-12x2x8", {Loads::kNextStep, 12, 2, 8, 2}),
    variant<true>("step-24x2x12", {Loads::kNextStep, 24, 2, 12}),
    grid_variant("grid-256", GridPlan::kTwoLaunches),
    grid_variant("cluster-512", GridPlan::kClusters),
    grid_variant("tile-256", GridPlan::kOneTile),
};

inline constexpr std::array kHeadVariants{
    kGenericVariant,
    variant("slice-4x1x8", {Loads::kWholeSlice, 4, 1, 8, 2}),
    grid_variant("grid-256", GridPlan::kTwoLaunches),
    grid_variant("cluster-512", GridPlan::kClusters),
    grid_variant("tile-256", GridPlan::kOneTile),
};

struct PostVariant : VariantBase {
  int threads;
};

inline constexpr std::array kPostVariants{
    PostVariant{{"generic"}, 0},
    PostVariant{{"vector-128"}, 128},
    PostVariant{{"vector-256"}, 256},
};

}  // namespace isobit::mhc
