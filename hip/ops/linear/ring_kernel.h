// The product on an asynchronous matrix unit, for every coding and every number of rows.
//
// A group of 128 threads multiplies a tile of outputs by `slots` rows of x, a chunk at a time, and
// does so for `waves` tiles in turn. A team of `across` groups shares the stages of x, and one
// thread of an extra group copies for it. Teams take turns at the chunks, and add their totals as
// integers.
#pragma once

#include <cstdint>

#include "ops/linear/ring_group.h"
#include "platform/lanes.h"
#include "platform/prefetch.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

template <Coding kCoding, RingShape kShape>
struct RingKernel {
  static constexpr int kThreads = kShape.threads();
  static constexpr int kMinBlocks = 1;
  using Params = Product;
  using Shared = RingStorage<kCoding, kShape>;

  // Asks for the first weights while x is still being rounded.
  ISOBIT_DEVICE static void warm_up(const Product& product) {
    constexpr int kPiece = 4096;
    constexpr int kPieces = kShape.warm_kib * 1024 / kPiece;
    if (kPieces == 0 || product.is_grouped() || threadIdx.x >= 32) return;
    const Item item = Schedule(kShape, product, product.batches(kShape.rows()), gridDim.x)
                          .item(product, blockIdx.x);
    const int bytes = product.weight.chunks() * product.weight.record_bytes();
    for (int piece = threadIdx.x; piece < kPieces && item.tiles > 0; piece += 32) {
      const int offset = piece / item.tiles * kPiece;
      if (offset + kPiece > bytes) break;
      platform::prefetch_to_l2(item.first_record(product, piece % item.tiles) + offset, kPiece);
    }
  }

  ISOBIT_DEVICE static void run([[maybe_unused]] const Product& product,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    // The group that copies gives most of its registers to the others.
    constexpr int kGroups = kShape.groups();
    constexpr int kGroupRegisters = kGroups == 4         ? 112
                                    : kGroups == 3       ? 160
                                    : kShape.slots < 128 ? 224
                                                         : 240;
    constexpr int kCopyRegisters = kGroups > 2 ? 32 : 504 - 2 * kGroupRegisters;
    shared.set_up();
    const int warp = platform::group_index<32>();
    if (warp >= 4 * kGroups) {
      platform::shrink_registers<kCopyRegisters>();
      const int team = warp % 4;
      if (team < kShape.teams && threadIdx.x % 32 == 0) shared.copy_for_team(product, team);
    } else {
      platform::grow_registers<kGroupRegisters>();
      RingGroup<kCoding, kShape> group(product, warp / 4, shared);
      for_each_item<kShape>(product, [&](const Item& item) { group.multiply(item); });
    }
#endif
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
