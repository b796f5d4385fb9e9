// Packs a weight. A block goes along a few outputs twice: for their steps, and then, mostly from
// the cache, to write them.
#pragma once

#include <cstdint>

#include "ops/linear/quarter.h"
#include "ops/linear/row_block.h"
#include "ops/linear/source.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

enum class PackFrom { kFloats, kCodes, kScaledCodes };

template <PackFrom kFrom>
struct PackKernel {
  static constexpr int kThreads = RowBlock::kThreads;
  static constexpr int kMinBlocks = kFrom == PackFrom::kFloats ? 3 : 1;
  static constexpr int kShift = 2;
  static constexpr bool kWritesWeights = true;
  using Params = Packing;

  struct Shared {
    Entries entries;
    RowBlock::Shared block;
  };

  ISOBIT_DEVICE static Quarter floats(const Packing& packing, int32_t output, int32_t first) {
    const bool present = output < packing.weight.outputs;
    if constexpr (kFrom == PackFrom::kFloats) {
      return {packing.dense, present ? output : -1, first};
    } else {
      return Quarter([&](int k) {
        return present && first + k < packing.weight.inputs
                   ? Source(packing).value(output, first + k)
                   : 0;
      });
    }
  }

  ISOBIT_DEVICE static void run(const Packing& packing, Shared& shared) {
    const Weight& weight = packing.weight;
    if (threadIdx.x == 0 && (kFrom == PackFrom::kCodes || blockIdx.x == 0)) {
      make_entries(packing, shared.entries);
      if (blockIdx.x == 0 && packing.args.own_steps == nullptr) {
        *reinterpret_cast<Header*>(packing.packed()) = shared.entries.header;
      }
    }
    if constexpr (kFrom == PackFrom::kCodes) __syncthreads();
    if (weight.outputs == 0) return;

    const RowBlock block(kShift, shared.block);
    const int row = block.row() % kTileOutputs;
    const int32_t output = block.row() - row + output_of_row(row);
    float step = 0;
    block.for_each_chunk(weight.chunks(), [&](int /*chunk*/, int32_t first) {
      if constexpr (kFrom == PackFrom::kCodes) {
        const float length[] = {CodedQuarter(packing, shared.entries, output, first).length()};
        step = numerics::larger_step(step, step_of_four(length));
      } else {
        step = numerics::larger_step(step, floats(packing, output, first).step());
      }
    });
    step = step_to_pack(packing, output, block.largest(step));

    const bool leads = RowBlock::quarter() == 0 && block.first_chunk() == 0;
    if (packing.args.own_steps != nullptr) {
      if (leads && output < weight.outputs) packing.args.own_steps[output] = step;
      return;
    }
    if (leads) packing.step_of(output) = step;
    block.for_each_chunk(weight.chunks(), [&](int chunk, int32_t first) {
      if (chunk >= weight.chunks()) return;
      uint8_t* record = packing.record_of(output, chunk);
      if constexpr (kFrom == PackFrom::kCodes) {
        CodedQuarter(packing, shared.entries, output, first).write(step, record);
      } else {
        Slab* slab = reinterpret_cast<Slab*>(record) + row / kSlabRows;
        floats(packing, output, first)
            .write(step, row % kSlabRows, RowBlock::quarter(), *slab,
                   weight.has_second_term() ? slab + kTileOutputs / kSlabRows : nullptr);
      }
    });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
