// Adds up a query's records in the order of their tiles, as one block would have. A block has one
// query and one slice of the columns, and a thread has one column.
#pragma once

#include <cstdint>

#include "ops/attention/share.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

struct JoinKernel {
  static constexpr int kThreads = kSliceColumns;
  static constexpr int kAtOnce = 32;
  using Params = Attend;
  struct Shared {
    TileHead heads[kAtOnce];
  };

  ISOBIT_DEVICE static void run(const Attend& work, Shared& shared) {
    const auto token = static_cast<int32_t>(blockIdx.x / work.heads());
    const auto head = static_cast<int32_t>(blockIdx.x % work.heads());
    const int column = blockIdx.y * kSliceColumns + threadIdx.x;
    const bool has_column = column < work.cache.value_width();
    const auto sum_in = [&](int32_t index) {
      return work.records.at(blockIdx.x, index)[kHeadFloats + (has_column ? column : 0)];
    };
    const auto head_in = [&](int32_t index) {
      return *reinterpret_cast<const TileHead*>(work.records.at(blockIdx.x, index));
    };
    Progress progress;
    const TileHead first_head = head_in(0);
    float total = sum_in(0);

    const Sequence sequence(work, find_sequence(work, token, [&](int32_t index) {
                              return first_token_of(work, index);
                            }));
    const Split split(work, sequence);
    const Range tiles = sequence.seen(work, token, token).tiles().within(split.recorded());
    progress.add(first_head);
    for (int32_t tile = tiles.begin; tile < tiles.end; tile += kAtOnce) {
      const int32_t first = tile - split.first_with_record();
      const int32_t count = tiles.end - tile;
      float sums[kAtOnce];
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) sums[i] = i < count ? sum_in(first + i) : 0;
      __syncthreads();
      if (const int i = threadIdx.x; i < kAtOnce) {
        shared.heads[i] = i < count ? head_in(first + i) : Progress{}.as_tile();
      }
      __syncthreads();
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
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
