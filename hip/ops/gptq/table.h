// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct gptq_dequantize;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::gptq_dequantize> = std::to_array<Row>({
    {"kn", "kn-32x256", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"kn-awq", "kn-8x512", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"kn-indexed", "kn-indexed-16x512", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"nk", "nk-128x64", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"nk-awq", "nk-128x128", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"nk-indexed", "nk-indexed-128x64-stack4", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
