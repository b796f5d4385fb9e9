// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct ggml_dequantize;
struct lut_dequantize;
struct mxfp4_dequantize;
struct nvfp4_dequantize;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::ggml_dequantize> = std::to_array<Row>({
    {"any", "shared-256x2-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::lut_dequantize> = std::to_array<Row>({
    {"4bit-f32", "shared-256x1-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"4bit-large", "shared-256x1-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"4bit-medium", "shared-256x1-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"4bit-nested", "shared-128x2-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"4bit-small", "shuffle-128x2-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"8bit", "shared-256x2", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::mxfp4_dequantize> = std::to_array<Row>({
    {"plain", "shared-256x1-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"transposed", "shared-128x2-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::nvfp4_dequantize> = std::to_array<Row>({
    {"any", "shuffle-256x2-stream", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
