// The variants of the GPTQ kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>
#include <string_view>

#include "isobit/gptq.h"
#include "ops/gptq/table.h"
#include "runtime/call.h"

namespace isobit::gptq {

// The most rows, and the most columns, that a thread decodes.
inline constexpr int kTile = 8;

enum class Groups {
  kSequential,  // A tile has one group. These variants take AWQ too.
  kIndexed,     // Each row has its own.
};

// For Variant::stack: all the way down K, so that the stores to [N, K] are contiguous.
inline constexpr int kWholeStrip = 0;

struct Variant : VariantBase {
  isobit_gptq_layout layout;
  Groups groups;
  int threads;
  int across;  // A block's tiles along N.
  int rows;    // Of a tile, for a 16-bit output.
  int columns;
  int stack;  // How many blocks follow one another down K before the next step across N.
};

constexpr Variant kn(std::string_view name, Groups groups, int threads, int across, int rows) {
  return {{name}, ISOBIT_GPTQ_KN, groups, threads, across, rows, kTile, 1};
}

constexpr Variant nk(std::string_view name, Groups groups, int threads, int across, int rows,
                     int stack) {
  return {{name, threads * 64}, ISOBIT_GPTQ_NK, groups, threads, across, rows, 32 / rows, stack};
}

// A name gives a block's rows x columns.
inline constexpr std::array kVariants{
    Variant{{"generic"}, 0, Groups::kIndexed, 256, 1, 1, 1, 1},
    kn("kn-32x256", Groups::kSequential, 256, 32, 4),
    kn("kn-8x512", Groups::kSequential, 256, 64, 2),
    kn("kn-indexed-16x512", Groups::kIndexed, 256, 64, 4),
    kn("kn-indexed-32x256", Groups::kIndexed, 256, 32, 4),
    nk("nk-128x64", Groups::kSequential, 256, 16, 8, kWholeStrip),
    nk("nk-128x128", Groups::kSequential, 512, 32, 8, kWholeStrip),
    nk("nk-indexed-128x64", Groups::kIndexed, 256, 8, 4, 1),
    nk("nk-indexed-128x64-stack4", Groups::kIndexed, 256, 8, 4, 4),
    nk("nk-indexed-64x64-stack8", Groups::kIndexed, 128, 8, 4, 8),
};

}  // namespace isobit::gptq
