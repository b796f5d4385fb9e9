// The LUT kernel for matrices that are stored as [rows, columns] and written as [columns, rows].
#pragma once

#include <cstdint>

#include "device/vectors.h"
#include "ops/lut/kernels.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

// A layout seen in the output's order. Only the generic kernel can use it: it has no runs.
template <class Layout>
struct Transposed {
  Layout stored;
  int64_t rows;
  int64_t columns;

  [[nodiscard]] ISOBIT_DEVICE int64_t source_of(int64_t i) const {
    const int64_t line = i / rows;  // Of the output, counted over all matrices.
    return (line / columns * rows + i % rows) * columns + line % columns;
  }

  [[nodiscard]] ISOBIT_DEVICE unsigned code(int64_t i) const { return stored.code(source_of(i)); }

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    return stored.template scale<kAligned>(source_of(i));
  }

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float entry(unsigned code) const {
    return stored.template entry<kAligned>(code);
  }

  ISOBIT_DEVICE static float value(float entry, float scale) { return Layout::value(entry, scale); }
};

// A thread owns a tile of kRun rows by eight columns, which it turns in registers. Eight lanes
// side by side read 32 bytes of a row; the threads below them complete each line of the output.
template <class Layout, class Out, int kVariant>
struct TransposingKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr bool kWritesWeights = true;
  static constexpr int kRun = device::kPerVector<Out>;
  static constexpr int kTileColumns = 8;
  static constexpr int kLanesAcross = 8;
  static constexpr int kBlockRows = kThreads / kLanesAcross * kRun;
  static constexpr int kBlockColumns = kLanesAcross * kTileColumns;
  using Entries = Table<kVariants[kVariant].lookup, Layout, kThreads>;
  using Shared = typename Entries::Shared;

  struct Params {
    Transposed<Layout> matrices;
    uint32_t blocks_across;
    void* out;
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const auto& [layout, rows, columns] = params.matrices;
    const int64_t row =
        int64_t{blockIdx.x / params.blocks_across} * kBlockRows + threadIdx.x / kLanesAcross * kRun;
    const int64_t column = int64_t{blockIdx.x % params.blocks_across} * kBlockColumns +
                           threadIdx.x % kLanesAcross * kTileColumns;
    const bool inside = row < rows && column < columns;
    const int64_t matrix = blockIdx.y * rows * columns;

    // Threads outside the matrix reread its first tile, which keeps them in step for the look-up.
    const int64_t corner = matrix + (inside ? row * columns + column : 0);
    uint32_t codes[kRun];
    float scales[kRun];
    ISOBIT_UNROLL
    for (int r = 0; r < kRun; ++r) {
      codes[r] = layout.template load_codes<kTileColumns>(corner + r * columns);
      scales[r] = layout.template scale<true>(corner + r * columns);
    }
    const Entries table(layout, shared);

    float entries[kRun][kTileColumns];
    ISOBIT_UNROLL
    for (int r = 0; r < kRun; ++r) table.look_up(codes[r], entries[r]);
    if (!inside) return;
    auto* out = static_cast<typename Out::Bits*>(params.out) + matrix + column * rows + row;
    ISOBIT_UNROLL
    for (int c = 0; c < kTileColumns; ++c) {
      float line[kRun];
      ISOBIT_UNROLL
      for (int r = 0; r < kRun; ++r) {
        line[r] = layout.value(entries[r][Layout::template slot<kTileColumns>(c)], scales[r]);
      }
      platform::store_vector<kReuseOf<kVariant>>(out + c * rows,
                                                 device::round_to_vector<Out>(line));
    }
  }

  // Returns false, having done nothing, for sizes or pointers that this kernel cannot take.
  template <class Op>
  static bool try_launch(const Call& call, const Transposed<Layout>& matrices, int64_t count,
                         void* out) {
    const int64_t across = ceil_div(matrices.columns, kBlockColumns);
    const platform::Grid grid{across * ceil_div(matrices.rows, kBlockRows), count};
    if (matrices.rows % kRun != 0 || !is_aligned(out, sizeof(platform::Vector)) ||
        !matrices.stored.has_runs_of(kTileColumns) || !platform::fits(grid, kThreads)) {
      return false;
    }
    platform::launch<Op, kVariant, TransposingKernel>(
        call, grid, {matrices, static_cast<uint32_t>(across), out});
    return true;
  }
};

// `count` matrices. Their columns must be a multiple of eight.
template <class Op, class Out, class Layout>
void launch_transposed(const Call& call, const Transposed<Layout>& matrices, int64_t count,
                       void* out) {
  bool launched = false;
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant != kGeneric) {
      launched = TransposingKernel<Layout, Out, kVariant>::template try_launch<Op>(call, matrices,
                                                                                   count, out);
    }
  });
  if (launched) return;
  for_each_range<Out>(matrices, 0, count * matrices.rows * matrices.columns, out, [&](auto range) {
    launch_over<Op, kGeneric, ElementKernel<Transposed<Layout>, Out>>(call, range);
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
