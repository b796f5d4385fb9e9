// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct linear;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::linear> = std::to_array<Row>({
    {"coded-16", "coded-16x64", "sm_90"},
    {"coded-16", "generic", "gfx90a gfx1100 gfx1201"},
    {"coded-16", "tile-16x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"coded-16-wide", "coded-16x128", "sm_90"},
    {"coded-16-wide", "generic", "gfx90a gfx1100 gfx1201"},
    {"coded-16-wide", "tile-16x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"coded-64", "coded-64x64", "sm_90"},
    {"coded-64", "generic", "gfx1100 gfx1201"},
    {"coded-64", "limbs-64x64", "gfx90a"},
    {"coded-64", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"coded-64-wide", "coded-64x128", "sm_90"},
    {"coded-64-wide", "generic", "gfx1100 gfx1201"},
    {"coded-64-wide", "limbs-64x64", "gfx90a"},
    {"coded-64-wide", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"coded-large", "coded-256x128", "sm_90"},
    {"coded-large", "generic", "gfx1100 gfx1201"},
    {"coded-large", "limbs-64x64", "gfx90a"},
    {"coded-large", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"dense-16", "dense-16x64", "sm_90"},
    {"dense-16", "generic", "gfx90a gfx1100 gfx1201"},
    {"dense-16", "tile-16x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"dense-64", "dense-64x64", "sm_90"},
    {"dense-64", "generic", "gfx1100 gfx1201"},
    {"dense-64", "limbs-64x64", "gfx90a"},
    {"dense-64", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"dense-64-wide", "dense-64x128", "sm_90"},
    {"dense-64-wide", "generic", "gfx1100 gfx1201"},
    {"dense-64-wide", "limbs-64x64", "gfx90a"},
    {"dense-64-wide", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"dense-large", "dense-256x128", "sm_90"},
    {"dense-large", "generic", "gfx1100 gfx1201"},
    {"dense-large", "limbs-64x64", "gfx90a"},
    {"dense-large", "tile-64x64", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"high", "generic", "gfx90a gfx1100 gfx1201"},
    {"high", "tile-16x64", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx942 gfx950"},
});

}  // namespace isobit::tuning
// clang-format on
