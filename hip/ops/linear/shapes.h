// How the kernels of a product are cut. A total has no order, so no shape can change a result.
#pragma once

#include "platform/qualifiers.h"

namespace isobit::linear {

inline constexpr int kRingSharedBytes = 227 << 10;

inline constexpr int kMostSplits = 4;

// See ring_kernel.h.
struct RingShape {
  int slots;
  int teams;
  int across;
  int waves;           // 1 or 2.
  bool split = false;  // A cluster has one item, and its blocks take turns at the chunks.

  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr int groups() const { return teams * across; }
  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr int threads() const { return 128 * (groups() + 1); }
  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr int rows() const { return slots * waves; }
};

// See tile_kernel.h.
struct TileShape {
  int slots;
  int threads;
  bool in_floats;  // Where the GPU has a float unit that is known to be exact.

  // One whose items are the same.
  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr RingShape as_ring() const { return {slots, 1, 1, 1}; }
};

}  // namespace isobit::linear
