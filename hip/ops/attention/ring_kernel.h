// Attention on an asynchronous matrix unit. Each of its two shapes takes any call.
//
// Groups of 128 threads have some rows each, and go through the same tiles, which one more group
// copies for them. For prompts there are two groups of 64 rows: while one weighs a tile, the other
// has the matrix unit. For decode steps there is one of 32, which has half as much to weigh. Where
// such blocks are many, they run in pairs, so that one works while the other finds its keys.
#pragma once

#include <cstdint>

#include "ops/attention/ring_group.h"
#include "platform/prefetch.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

template <RingShape kShape>
struct RingKernel {
  static constexpr int kRows = kShape.groups * kShape.group_rows();
  static constexpr int kThreads = 128 * (kShape.groups + 1);
  static constexpr int kMinBlocks = kShape.paired ? 2 : 1;
  static constexpr bool kHasPanels = true;
  static constexpr bool kTakesOwnTurn = kShape.groups == 1 && !kShape.paired;
  using Params = Attend;
  using Shared = RingStorage<kShape>;

  ISOBIT_DEVICE static void run([[maybe_unused]] const Attend& work,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    const int group = platform::group_index<128>();
    if constexpr (kTakesOwnTurn) {
      run_ahead(work, group == 1, shared);
    } else {
      run_in_turn(work, group, shared);
    }
#endif
  }

#if ISOBIT_BULK_COPY
 private:
  ISOBIT_DEVICE static void run_in_turn(const Attend& work, int group, Shared& shared) {
    const Share share(work, kRows);
    if (share.is_idle()) return;
    const int groups = ceil_div(share.item.rows.size(), kShape.group_rows());
    if (threadIdx.x == kThreads - 1) shared.share = share;
    shared.set_up(groups);
    if (group == kShape.groups) {
      platform::shrink_registers<40>();
      shared.fill(work, shared.share, shared.share.own_place(work, share.tiles.begin));
    } else {
      platform::grow_registers<kShape.paired ? 216 : 232>();
      if (group >= groups) return;
      RingGroup<kShape>(work, shared.share, group, groups == 1, shared).run(share.tiles);
    }
  }

  // Finding a block's work takes as long as a tile. The lists are seldom what the kernel ahead is
  // writing, so it is found before this one's turn, and then only confirmed.
  ISOBIT_DEVICE static void run_ahead(const Attend& work, bool copies, Shared& shared) {
    shared.set_up(1);
    bool in_turn = false;
    ISOBIT_NO_UNROLL
    while (true) {
      const Share share(work, kRows);
      const auto first_place = [&] {
        return copies ? share.own_place(work, share.tiles.begin) : Place{};
      };
      if (!in_turn) prefetch(work.cache, first_place());
      platform::take_turn();
      const Place place = first_place();
      if (!in_turn && !share.item.still_holds(work)) {
        in_turn = true;
        continue;
      }
      if (share.is_idle()) return;
      if (copies) return shared.fill(work, share, place);
      return RingGroup<kShape>(work, share, 0, true, shared).run(share.tiles);
    }
  }

  ISOBIT_DEVICE static void prefetch(const Cache& cache, const Place& place) {
    if (place.run == Place::kNone) return;
    platform::prefetch(place.steps);
    for (int run = 0; run < cache.key_runs + cache.value_runs; run += 8) {
      platform::prefetch(cache.run(place.run + run));
    }
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
