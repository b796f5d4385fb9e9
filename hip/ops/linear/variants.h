// The variants of the product's kernels. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/linear/shapes.h"
#include "ops/linear/table.h"
#include "runtime/call.h"

namespace isobit::linear {

// What a variant is for. Anything else takes the generic one.
enum class Serves { kAny, kStandard, kDense, kCoded };

struct Variant : VariantBase {
  Serves serves;
  TileShape tile;
  RingShape ring;  // If the tile has no threads.
};

// The kernels that round x and route its rows count as the generic variant's.
inline constexpr int kTileSharedBytes = 26 << 10;

constexpr Variant tile(std::string_view name, Serves serves, TileShape shape) {
  return {{name, kTileSharedBytes}, serves, shape, {}};
}

constexpr Variant ring(std::string_view name, Serves serves, RingShape shape) {
  return {{name, kRingSharedBytes, "sm_90"}, serves, {}, shape};
}

// A name gives a block's rows of x and its outputs. The generic variant is the integer route.
inline constexpr std::array kVariants{
    tile("generic", Serves::kAny, {16, 256, false}),
    tile("limbs-64x64", Serves::kStandard, {64, 256, false}),
    tile("tile-16x64", Serves::kAny, {16, 512, true}),
    tile("tile-64x64", Serves::kStandard, {64, 256, true}),
    ring("dense-16x64", Serves::kDense, {16, 4, 1, 1}),
    ring("dense-64x64", Serves::kDense, {64, 2, 1, 1}),
    ring("dense-64x128", Serves::kDense, {64, 1, 2, 1}),
    ring("dense-256x128", Serves::kDense, {128, 1, 2, 2}),
    ring("coded-16x64", Serves::kCoded, {16, 4, 1, 1}),
    ring("coded-16x128", Serves::kCoded, {16, 2, 2, 1}),
    ring("coded-64x64", Serves::kCoded, {64, 3, 1, 1}),
    ring("coded-64x128", Serves::kCoded, {64, 2, 2, 1}),
    ring("coded-256x128", Serves::kCoded, {128, 1, 2, 2}),
};

inline constexpr std::array kRowVariants{VariantBase{"generic", 1 << 10}};

}  // namespace isobit::linear
