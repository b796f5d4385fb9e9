// Packs a weight. A block goes along a few outputs twice: for their steps, and then, mostly from
// the cache, to write them.
#pragma once

#include <cstdint>

#include "ops/linear/ggml_source.h"
#include "ops/linear/quarter.h"
#include "ops/linear/row_block.h"
#include "ops/linear/source.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

enum class PackFrom { kFloats, kCodes, kScaledCodes, kGgml };

template <PackFrom kFrom>
struct PackKernel {
  static constexpr int kThreads = RowBlock::kThreads;
  static constexpr int kMinBlocks = kFrom == PackFrom::kFloats ? 3 : 1;
  static constexpr bool kWritesWeights = true;
  static constexpr Among kAmong = kFrom == PackFrom::kGgml ? Among::kAll : Among::kCommon;
  using Params = Packing;

  struct Shared {
    Entries entries;
    RowBlock::Shared block;
  };

  // A block takes fewer long rows, so that all those at work stay in the cache.
  ISOBIT_HOST_DEVICE static int shift_for(const Weight& weight) {
    return weight.chunks() > 32 ? 1 : 2;
  }

  ISOBIT_DEVICE static auto quarter_of(const Packing& packing, const Entries& entries,
                                       int32_t output, int32_t first) {
    const bool present = output < packing.weight.outputs;
    if constexpr (kFrom == PackFrom::kCodes) {
      return CodedQuarter(packing, entries, output, first);
    } else if constexpr (kFrom == PackFrom::kGgml) {
      return GgmlQuarter(packing, output, first);
    } else if constexpr (kFrom == PackFrom::kFloats) {
      return Quarter(packing.dense, present ? output : -1, first);
    } else {
      return Quarter([&](int k) {
        const bool within = present && first + k < packing.weight.inputs;
        return within ? Source(packing).value(output, first + k) : 0;
      });
    }
  }

  ISOBIT_DEVICE static float step_of(const Quarter& values) { return values.step(); }
  ISOBIT_DEVICE static float step_of(const CodedQuarter& codes) {
    return step_of_four<1>({codes.length()});
  }
  ISOBIT_DEVICE static float step_of(const GgmlQuarter& codes) {
    return step_of_four<2>({codes.length(0), codes.length(1)});
  }

  ISOBIT_DEVICE static void write(const Quarter& values, float step, const Weight& weight, int row,
                                  uint8_t* record) {
    Slab* slab = reinterpret_cast<Slab*>(record) + row / kSlabRows;
    values.write(step, row % kSlabRows, RowBlock::quarter(), *slab,
                 weight.has_second_term() ? slab + kTileOutputs / kSlabRows : nullptr);
  }
  template <class Codes>
  ISOBIT_DEVICE static void write(const Codes& codes, float step, const Weight& /*weight*/,
                                  int /*row*/, uint8_t* record) {
    codes.write(step, record);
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

    const RowBlock block(shift_for(weight), shared.block);
    const int row = block.row() % kTileOutputs;
    const int32_t output = block.row() - row + output_of_row(row);
    float step = 0;
    // One loop for both passes, which halves the code and the time to compile it.
    ISOBIT_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      block.for_each_chunk(weight.chunks(), [&](int chunk, int32_t first) {
        const auto values = quarter_of(packing, shared.entries, output, first);
        if (pass == 0) {
          step = numerics::larger_step(step, step_of(values));
        } else if (chunk < weight.chunks()) {
          write(values, step, weight, row, packing.record_of<kAmong>(output, chunk));
        }
      });
      if (pass == 1) return;
      step = step_to_pack(packing, output, block.largest(step));
      const bool leads = RowBlock::quarter() == 0 && block.first_chunk() == 0;
      if (packing.args.own_steps != nullptr) {
        if (leads && output < weight.outputs) packing.args.own_steps[output] = step;
        return;
      }
      if (leads) packing.step_of(output) = step;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
