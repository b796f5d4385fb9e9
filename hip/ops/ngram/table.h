// This family's rows of the tuning tables. tools/dev/tables rewrites this file.
#pragma once

#include "runtime/tuning/rows.h"

namespace isobit::op {
struct bigram_embed;
struct bigram_hash;
struct ngram_commit;
struct ngram_embed;
struct ngram_hash;
}  // namespace isobit::op

// clang-format off
namespace isobit::tuning {

template <>
inline constexpr auto kRows<op::bigram_embed> = std::to_array<Row>({
    {"large", "vector-256x3-stream-once", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"signs", "vector-256x3-once", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"small", "vector-128x1", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::bigram_hash> = std::to_array<Row>({
    {"any", "aligned-256", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::ngram_commit> = std::to_array<Row>({
    {"any", "generic", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::ngram_embed> = std::to_array<Row>({
    {"large", "vector-256x3-stream-once", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
    {"small", "vector-128x1", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

template <>
inline constexpr auto kRows<op::ngram_hash> = std::to_array<Row>({
    {"any", "aligned-256", "sm_80 sm_89 sm_90 sm_100 sm_120 gfx90a gfx942 gfx950 gfx1100 gfx1201"},
});

}  // namespace isobit::tuning
// clang-format on
