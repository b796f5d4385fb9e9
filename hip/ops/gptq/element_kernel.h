// The generic kernel. A thread owns single elements, in the output's order, and reads each one's
// code, zero point and scale for itself. Nothing needs to be aligned.
#pragma once

#include <algorithm>
#include <cstdint>

#include "device/arrays.h"
#include "device/convert.h"
#include "numerics/indexing.h"
#include "ops/gptq/operators.h"
#include "runtime/launch.h"

namespace isobit::gptq {
inline namespace ISOBIT_TARGET {

template <class Out>
struct ElementKernel {
  static constexpr int kThreads = kVariants[kGeneric].threads;
  static constexpr bool kWritesWeights = true;
  using Params = Block;
  using Shared = platform::NoShared;

  static platform::Grid grid(const Block& block) {
    constexpr int64_t kMostBlocks = 1 << 20;
    return {std::min(kMostBlocks, ceil_div(block.row_count * block.column_count, 4 * kThreads))};
  }

  // Field `index` of the stream whose words are words[start], words[start + stride] and so on.
  ISOBIT_DEVICE static uint32_t field(const void* words, int64_t start, int64_t stride,
                                      int64_t index, int bits, uint32_t word_addend) {
    const int64_t at = start + (index * bits >> 5) * stride;
    const int shift = static_cast<int>(index * bits & 31);
    uint32_t found = (load_unaligned<uint32_t>(words, at) + word_addend) >> shift;
    if (shift + bits > 32) found |= load_unaligned<uint32_t>(words, at + stride) << (32 - shift);
    return found & ((1U << bits) - 1);
  }

  ISOBIT_DEVICE static float scale(const Weight& weight, int64_t index) {
    return device::read_float(weight.scales, weight.scale_dtype, index, false);
  }

  ISOBIT_DEVICE static float value(const Weight& weight, int64_t k, int64_t n) {
    const int64_t group =
        weight.g_idx != nullptr ? load_unaligned<int32_t>(weight.g_idx, k) : k / weight.group_size;
    if (group < 0 || group >= weight.groups) return numerics::float_of(numerics::F32::kNaN);

    const bool awq = weight.format == ISOBIT_GPTQ_AWQ;
    const int64_t across = words_across(weight);
    const int64_t position = awq ? (n & ~int64_t{7}) + awq_nibble(n) : n;
    const uint32_t code = awq ? field(weight.qweight, k * across, 1, position, 4, 0)
                              : field(weight.qweight, n, weight.columns, k, weight.bits, 0);
    uint32_t zero =
        field(weight.qzeros, group * across, 1, position, weight.bits, zero_word_addend(weight));
    if (weight.format == ISOBIT_GPTQ_V1) zero = (zero + 1) & ((1U << weight.bits) - 1);
    return scale(weight, group * weight.columns + n) *
           static_cast<float>(static_cast<int>(code) - static_cast<int>(zero));
  }

  ISOBIT_DEVICE static void run(const Block& block, Shared& /*shared*/) {
    const bool transposed = block.layout == ISOBIT_GPTQ_NK;
    const int64_t width = transposed ? block.row_count : block.column_count;
    const int64_t count = block.row_count * block.column_count;
    const int64_t stride = int64_t{gridDim.x} * kThreads;
    for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += stride) {
      const int64_t line = i / width;
      const int64_t offset = i - line * width;
      const float found = value(block.weight, block.first_row + (transposed ? offset : line),
                                block.first_column + (transposed ? line : offset));
      store_unaligned(block.out, i, device::round_to<Out>(found));
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::gptq
