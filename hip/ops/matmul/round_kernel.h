// Rounds x into the workspace's slabs. Rows that take no matrix get their output here.
#pragma once

#include <cstdint>

#include "ops/matmul/round_steps.h"
#include "platform/prefetch.h"
#include "runtime/launch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct RoundKernel {
  static constexpr int kThreads = 128;
  static constexpr int kInputs = kThreads * EightInputs::kCount;

  struct Params {
    Product product;
    uint32_t across;  // Blocks for each row.
  };
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void warm_up(const Params& params) {
    platform::let_next_kernel_warm_up();
    if (threadIdx.x == 0) platform::prefetch(params.product.packed);
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const Product& product = params.product;
    const Weight& weight = product.weight;
    const uint32_t row = blockIdx.x / params.across;
    const auto thread = static_cast<int>(blockIdx.x % params.across * kThreads + threadIdx.x);
    const int32_t expert = product.routing.expert_of(row);
    if (!product.routing.has(expert)) {
      for (int64_t n = thread; n < weight.outputs; n += int64_t{params.across} * kThreads) {
        store_rounded(product.output, row, n, value_without_expert(expert));
      }
      return;
    }
    const uint8_t* matrix = product.matrix(expert);
    const float unit = unit_of(matrix);
    const int first = thread * EightInputs::kCount;
    EightInputs x;
    if (first < weight.inputs()) x.read(product, matrix, row / product.top_k, first);
    const ChunkScale scale = x.scale(weight.chunk, unit);
    if (first >= weight.inputs()) return;

    const uint32_t slot = product.routing.experts == 0 ? row : product.slot_of_row[row];
    const int chunk = weight.chunk == 64 ? first / 64 : first / 32;
    const int within = first - chunk * weight.chunk;
    uint8_t* slab = product.slabs + (int64_t{slot / kPanelSlots} * weight.chunks + chunk) *
                                        slab_bytes(weight.chunk);
    x.write(scale, slab + slot % kPanelSlots * weight.chunk + within, plane_bytes(weight.chunk));
    if (within == 0) {
      reinterpret_cast<float*>(slab + kLimbs * plane_bytes(weight.chunk))[slot % kPanelSlots] =
          scale.of_sum;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
