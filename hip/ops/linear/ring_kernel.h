// The product on an asynchronous matrix unit, for every coding and every number of rows.
//
// A group of 128 threads multiplies a tile of outputs by `slots` rows of x, a chunk at a time, and
// does so for `waves` sets of rows in turn. A team of `across` groups shares the stages of x, and
// one thread of an extra group copies for it. Teams take turns at the chunks, and add their totals
// as integers. So do a cluster's blocks, where the items are too few to fill the GPU.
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
  static constexpr bool kTakesOwnTurn = true;
  using Params = Product;
  using Shared = RingStorage<kCoding, kShape>;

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
      platform::take_turn();
      RingGroup<kCoding, kShape> group(product, warp / 4, shared);
      shared.for_each_item(product,
                           [&](const Item& item, uint32_t /*next*/) { group.multiply(item); });
    }
#endif
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
