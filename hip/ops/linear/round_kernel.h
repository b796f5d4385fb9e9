// Rounds activations. Chunks are written as they come, and a row's ratios follow once all its steps
// are known.
#pragma once

#include <cstdint>

#include "ops/linear/problems.h"
#include "ops/linear/quarter.h"
#include "ops/linear/row_block.h"
#include "platform/convert.h"
#include "platform/prefetch.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

struct RoundKernel {
  static constexpr int kThreads = RowBlock::kThreads;
  static constexpr int kMinBlocks = 3;

  struct Params {
    Rounding rounding;
    int32_t shift;
    // Of the grouped form, whose rows without an expert are written here.
    int32_t outputs;
    Output output;
    bool next_reads_early;
  };
  using Shared = RowBlock::Shared;

  // More slots to a block write wider pieces, but leave fewer blocks.
  static int shift_for(int32_t rows) {
    return rows > 8192 ? 3 : rows > 400 ? 2 : rows > 64 ? 1 : 0;
  }

  // The product can then start as soon as the one before it has gone. One that reads its weights
  // before its turn must start after this kernel's turn has come.
  ISOBIT_DEVICE static void warm_up(const Params& params) {
    if (!params.next_reads_early) platform::let_next_kernel_warm_up();
  }

  // There are at least as many slots as rows, so the threads of a slot see to the row of its
  // number.
  ISOBIT_DEVICE static void write_if_without_expert(const Params& params, const RowBlock& block) {
    const Routing& routing = params.rounding.routing;
    const int32_t expert = block.row() < params.rounding.rows ? routing.ids[block.row()] : 0;
    if (routing.has(expert)) return;
    block.for_each_index(ceil_div(params.outputs, kQuarters), [&](int index) {
      const int32_t output = index * kQuarters + RowBlock::quarter();
      if (output < params.outputs) params.output.write_without_expert(block.row(), output, expert);
    });
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Rounding& work = params.rounding;
    const Rounded& rounded = work.rounded;
    const RowBlock block(params.shift, shared);
    const int32_t slot = block.row();
    int32_t row = slot < work.rows ? slot : -1;
    if (work.routing.ids != nullptr) {
      const int32_t used = rounded.used[0];
      row = rounded.row_of_slot[slot];
      write_if_without_expert(params, block);
      if (block.first_row() >= used) return;
      row = row < 0 ? row : row / work.routing.top_k;
    }

    // Each step waits in its ratio's place, but for a thread's last.
    const int chunks = work.chunks();
    const int stride = block.chunk_stride();
    const bool leads = RowBlock::quarter() == 0;
    float last = 0;
    block.for_each_chunk(chunks, [&](int chunk, int32_t first) {
      const Quarter values(work.x, row, first);
      const float step = values.step();
      if (chunk >= chunks) return;
      if (work.own_steps != nullptr) {
        if (leads && row >= 0) work.own_steps[int64_t{row} * chunks + chunk] = step;
        return;
      }
      values.write(step, slot % kSlabRows, RowBlock::quarter(), *rounded.slab(chunk, slot),
                   work.terms == 2 ? rounded.slab(chunks + chunk, slot) : nullptr);
      if (leads && chunk + stride < chunks) *rounded.ratio(chunk, slot) = step;
      last = step;
    });
    if (work.own_steps != nullptr) return;
    // Given two addresses to choose from, clang would keep `last` in AMD's scratch memory.
    const auto own_step = [&](int chunk) {
      return chunk + stride < chunks ? *rounded.ratio(chunk, slot) : platform::without_origin(last);
    };

    const float unit = block.unit([&](const auto& body) {
      if (work.shards.steps == nullptr) {
        block.for_each_index(chunks, [&](int chunk) { body(own_step(chunk)); });
      } else if (row >= 0) {
        block.for_each_index(work.shards.count(), [&](int i) { body(work.shards.at(row, i)); });
      }
    });
    if (!leads) return;
    if (block.first_chunk() == 0) rounded.units[slot] = unit;
    block.for_each_index(chunks, [&](int chunk) {
      *rounded.ratio(chunk, slot) = numerics::ratio_of(own_step(chunk), unit);
    });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
