// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct lut_matmul;
struct matmul_combine;
struct matmul_pack;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::lut_matmul> = std::to_array<Row>({
    {"large", "tiled-32x128", "sm_80 sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"large", "tiled-64x256", "sm_90 sm_100"},
    {"medium", "split-16x112", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx950"},
    {"medium", "split-16x32", "gfx90a gfx942 gfx1100 gfx1201"},
    {"step", "fused-4x224", "sm_80 sm_90 sm_100"},
    {"step", "split-4x112", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"up-to-4", "split-4x112", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"up-to-8", "split-8x112", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::matmul_combine> = std::to_array<Row>({
    {"any", "generic", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::matmul_pack> = std::to_array<Row>({
    {"any", "generic", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
