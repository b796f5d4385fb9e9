// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct state_gather;
struct state_plan;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::state_gather> = std::to_array<Row>({
    {"layer-in-place", "512-grid2", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"layer-large", "256-grid32", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"layer-small", "256-grid2", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"table", "256-grid32", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"table-in-place", "512-grid2", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::state_plan> = std::to_array<Row>({
    {"any", "generic", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
