// The variants of the product's kernels. This list drives dispatch, conformance and tuning.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "ops/matmul/layout.h"
#include "ops/matmul/table.h"
#include "runtime/call.h"

namespace isobit::matmul {

enum class Scheme {
  kSplit,  // A block's units share out the segments of K. For few rows of x.
  kFused,  // Likewise, and the block rounds x for itself. For a decode step.
  kTiled,  // They share out the outputs, and each goes through the whole of K.
};

struct Variant : VariantBase {
  Scheme scheme;
  int slots;    // A block's rows of x.
  int outputs;  // The most that a block has.
  int threads;
  int blocks;  // For each multiprocessor.

  // Not for the tiled scheme.
  int prefetch;  // How many records ahead a unit asks the shared cache for.
  bool pair_table;
};

// What a fused block has room for, over all its rows of x.
inline constexpr int kFusedInputs = 32768;
// A tiled block keeps the sums that wait at three levels of the tree.
inline constexpr int kTreeLevels = 3;
// Floats added to a row of those, so that a unit's lanes reach different banks.
inline constexpr int kBankPadding = 4;
// The chunks of x that a tiled block holds at once.
inline constexpr int kStages = 2;
inline constexpr int kRouteSharedBytes = (kMostExperts + 2) * 4;

inline int rows_that_fuse(const Weight& weight) {
  return static_cast<int>(kFusedInputs / std::max<int64_t>(weight.inputs(), 1));
}

constexpr Variant sized(Variant variant) {
  const int sums = variant.slots * variant.outputs * 4;
  const int rows = variant.scheme == Scheme::kFused ? kFusedInputs / 32 * (kLimbs * 32 + 4) : 0;
  const int table = variant.pair_table ? 256 * 32 * 4 : 0;
  variant.shared_bytes = variant.scheme == Scheme::kTiled
                             ? kTreeLevels * (sums + variant.slots * kBankPadding * 4) +
                                   kStages * variant.slots / kPanelSlots * slab_bytes(64)
                             : kSegments * sums + rows + table + kLineBytes;
  variant.shared_bytes = std::max(variant.shared_bytes, kRouteSharedBytes);
  return variant;
}

// A name gives a block's rows of x and its outputs. The generic variant uses dot products in place
// of matrix instructions.
inline constexpr std::array kVariants{
    sized({{"generic"}, Scheme::kSplit, 4, 32, 256, 1, 0, false}),
    sized({{"fused-4x224"}, Scheme::kFused, 4, 224, 1024, 1, 4, true}),
    sized({{"split-4x112"}, Scheme::kSplit, 4, 112, 512, 2, 4, true}),
    sized({{"split-8x112"}, Scheme::kSplit, 8, 112, 896, 1, 4, true}),
    sized({{"split-16x112"}, Scheme::kSplit, 16, 112, 512, 1, 6, true}),
    sized({{"split-16x32"}, Scheme::kSplit, 16, 32, 256, 2, 6, false}),
    sized({{"tiled-64x256"}, Scheme::kTiled, 64, 256, 256, 1}),
    sized({{"tiled-32x128"}, Scheme::kTiled, 32, 128, 128, 2}),
};

}  // namespace isobit::matmul
