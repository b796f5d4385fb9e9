// Rounds activations. Chunks are written as they come, and a row's ratios follow once all its steps
// are known.
#pragma once

#include <cstdint>

#include "ops/linear/problems.h"
#include "ops/linear/quarter.h"
#include "ops/linear/row_block.h"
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
  };
  using Shared = RowBlock::Shared;

  // More slots to a block write wider pieces, but leave fewer blocks.
  static int shift_for(int32_t rows) { return rows > 400 ? 2 : rows > 64 ? 1 : 0; }

  // The product can then ask for its weights as soon as the one before it has gone.
  ISOBIT_DEVICE static void warm_up(const Params& params) {
    if (params.shift == 0) platform::let_next_kernel_warm_up();
  }

  ISOBIT_DEVICE static void write_rows_without_expert(const Params& params) {
    const Routing& routing = params.rounding.routing;
    for (int32_t row = blockIdx.x; row < params.rounding.rows; row += gridDim.x) {
      const int32_t expert = routing.expert_of(row);
      if (routing.has(expert)) continue;
      for (int32_t n = threadIdx.x; n < params.outputs; n += kThreads) {
        params.output.write_without_expert(row, n, expert);
      }
    }
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Rounding& work = params.rounding;
    const Rounded& rounded = work.rounded;
    const RowBlock block(params.shift, shared);
    const int32_t slot = block.row();
    int32_t row = slot < work.rows ? slot : -1;
    if (work.routing.ids != nullptr) {
      write_rows_without_expert(params);
      if (block.first_row() >= rounded.used[0]) return;
      row = rounded.row_of_slot[slot];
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
    const auto own_step = [&](int chunk) {
      return chunk + stride < chunks ? *rounded.ratio(chunk, slot) : last;
    };

    const float unit = block.unit([&](const auto& body) {
      if (work.shards.steps == nullptr) {
        for (int chunk = block.first_chunk(); chunk < chunks; chunk += stride)
          body(own_step(chunk));
      } else if (row >= 0) {
        for (int i = block.first_chunk(); i < work.shards.count(); i += stride) {
          body(work.shards.at(row, i));
        }
      }
    });
    if (!leads) return;
    if (block.first_chunk() == 0) rounded.units[slot] = unit;
    for (int chunk = block.first_chunk(); chunk < chunks; chunk += stride) {
      *rounded.ratio(chunk, slot) = numerics::ratio_of(own_step(chunk), unit);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
