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
    {"decode", "ring", "sm_90"},
    {"decode", "tile", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
    {"prompt", "generic", "gfx90a gfx1100 gfx1201"},
    {"prompt", "ring", "sm_90"},
    {"prompt", "tile", "sm_80 sm_89 sm_100 sm_120 gfx942 gfx950"},
});

}  // namespace isobit::tuning
// clang-format on
