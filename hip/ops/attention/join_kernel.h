// Adds up a query's records in the order of their tiles, as one block would have. A block has one
// query and one slice of the columns, and a thread has one column.
#pragma once

#include <cstdint>

#include "ops/attention/destination.h"
#include "ops/attention/schedule.h"
#include "platform/prefetch.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

struct JoinKernel {
  static constexpr int kThreads = kSliceColumns;
  static constexpr int kAtOnce = 32;
  // The kernel ahead has had its turn when this starts, so only the records are not yet there.
  static constexpr bool kTakesOwnTurn = true;
  using Params = Attend;
  struct Shared {
    TileHead heads[kAtOnce];
  };

  ISOBIT_DEVICE static void run(const Attend& work, Shared& shared) {
    const auto token = static_cast<int32_t>(blockIdx.x / work.heads());
    const auto head = static_cast<int32_t>(blockIdx.x % work.heads());
    const int column = blockIdx.y * kSliceColumns + threadIdx.x;
    const int32_t found =
        find_sequence(work, token, [&](int32_t index) { return first_token_of(work, index); });
    const Sequence sequence(work, Entries::of(work, found));
    const Split split(work, sequence);
    const Range tiles = sequence.seen(work, token, token).tiles().within(split.recorded());
    const float* records = work.records.at(blockIdx.x, 0);
    const float* own = records + kHeadFloats + (column < work.cache.value_width() ? column : 0);
    platform::take_turn();

    // Record 0 takes the place of the tile before the first.
    Progress progress;
    float total = 0;
    const int32_t skipped = tiles.begin - split.recorded().begin;
    for (int32_t first = 0; first <= tiles.size(); first += kAtOnce) {
      const int32_t count = tiles.size() + 1 - first;
      const auto offset_of = [&](int i) {
        return first + i == 0 ? 0 : (skipped + first + i) * work.records.floats;
      };
      float sums[kAtOnce];
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) sums[i] = i < count ? own[offset_of(i)] : 0;
      __syncthreads();
      if (const int i = threadIdx.x; i < kAtOnce) {
        shared.heads[i] = i < count ? *reinterpret_cast<const TileHead*>(records + offset_of(i))
                                    : Progress{}.as_tile();
      }
      __syncthreads();
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (i % 8 == 0 && i >= count) break;
        const Blend blend = progress.add(shared.heads[i]);
        total = __builtin_fmaf(sums[i], blend.take, total * blend.keep);
      }
    }

    const float next = platform::shuffle_xor<2>(total, 1);
    if (column % 2 != 0) return;
    Destination{work.out.at(token, head), work.out.dtype,
                sequence.ending(work, token, head, progress)}
        .write_pair(column, work.cache.value_width(), total, next);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
