// The variants of the product's kernels. This list drives dispatch, conformance and tuning.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/call.h"
#include "matmul/layout.h"

namespace isobit::matmul {

enum class Scheme {
  kSplit,  // A block's waves share out the segments of K. For few rows of x.
  kTiled,  // They share out the outputs, and each goes through the whole of K.
};

struct Variant : VariantBase {
  Scheme scheme;
  int threads;
  int outputs;  // Of a block.
  int slots;    // Rows of x for a block.
  int min_blocks;
};

// A tiled block keeps the sums that wait at three levels of the tree.
inline constexpr int kTreeLevels = 3;

inline constexpr int kRouteSharedBytes = (kMostExperts + 2) * 4;

constexpr Variant split(std::string_view name, int outputs, int slots, int min_blocks) {
  return {{name, std::max(kSegments * outputs * slots * 4, kRouteSharedBytes)},
          Scheme::kSplit,
          256,
          outputs,
          slots,
          min_blocks};
}

constexpr Variant tiled(std::string_view name, int threads, int outputs, int slots,
                        int min_blocks) {
  const int shared = kTreeLevels * outputs * slots * 4 + 2 * slots / kPanelSlots * slab_bytes(64);
  return {{name, shared}, Scheme::kTiled, threads, outputs, slots, min_blocks};
}

// A name gives a block's rows of x and its outputs. The generic variant uses dot products in place
// of matrix instructions.
inline constexpr std::array kVariants{
    split("generic", 16, 8, 1),
    split("split-8x16", 16, 8, 4),
    split("split-16x32", 32, 16, 1),
    tiled("tiled-32x128", 128, 128, 32, 2),
};

inline constexpr std::array kOnlyGeneric{VariantBase{"generic"}};

}  // namespace isobit::matmul
