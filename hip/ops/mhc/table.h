// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct mhc_head;
struct mhc_post;
struct mhc_post_pre;
struct mhc_pre;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::mhc_head> = std::to_array<Row>({
    {"grid-larger", "cluster-512", "sm_90"},
    {"grid-larger", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "tile-256", "sm_90"},
    {"grid-to-512", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-512", "grid-256", "sm_90"},
    {"grid-to-768", "cluster-512", "sm_90"},
    {"grid-to-768", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"larger", "slice-4x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-32", "slice-4x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::mhc_post> = std::to_array<Row>({
    {"larger", "vector-256", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-32", "vector-128", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::mhc_post_pre> = std::to_array<Row>({
    {"grid-larger", "cluster-512", "sm_90"},
    {"grid-larger", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "tile-256", "sm_90"},
    {"grid-to-512", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-512", "grid-256", "sm_90"},
    {"grid-to-768", "cluster-512", "sm_90"},
    {"grid-to-768", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"larger", "step-12x2x8", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"larger", "step-24x2x12", "sm_80 sm_90 sm_100"},
    {"to-128", "step-12x2x8", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-128", "step-24x2x12", "sm_80 sm_90 sm_100"},
    {"to-2048", "step-12x2x8", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-2048", "step-24x2x12", "sm_80 sm_90 sm_100"},
    {"to-256", "step-12x2x8", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-256", "step-24x2x12", "sm_80 sm_90 sm_100"},
    {"to-32", "slice-4x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-6144", "step-12x2x8", "sm_89 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-6144", "step-24x2x12", "sm_80 sm_90 sm_100"},
    {"to-64", "slice-12x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::mhc_pre> = std::to_array<Row>({
    {"grid-larger", "cluster-512", "sm_90"},
    {"grid-larger", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-24", "tile-256", "sm_90"},
    {"grid-to-512", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-512", "grid-256", "sm_90"},
    {"grid-to-768", "generic", "sm_80 sm_89 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"grid-to-768", "grid-256", "sm_90"},
    {"larger", "overlap-24x2x16", "sm_90 sm_100 sm_120"},
    {"larger", "step-12x4x8", "sm_80 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"larger", "step-24x2x16", "sm_89"},
    {"to-128", "slice-12x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-2048", "overlap-24x2x16", "sm_90 sm_100 sm_120"},
    {"to-2048", "step-12x4x8", "sm_80 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-2048", "step-24x2x16", "sm_89"},
    {"to-256", "step-12x4x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-32", "slice-4x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-6144", "overlap-24x2x16", "sm_90 sm_100 sm_120"},
    {"to-6144", "step-12x4x8", "sm_80 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"to-6144", "step-24x2x16", "sm_89"},
    {"to-64", "slice-12x1x8", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
