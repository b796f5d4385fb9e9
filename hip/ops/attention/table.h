// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct attention;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::attention> = std::to_array<Row>({
    {"decode", "generic", "gfx90a gfx1100 gfx1201"},
    {"decode", "ring-32", "sm_90"},
    {"decode", "tile-32", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"prompt", "generic", "gfx90a gfx1100 gfx1201"},
    {"prompt", "ring-128", "sm_90"},
    {"prompt", "tile-32", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
});

}  // namespace isobit::tuning
// clang-format on
