// Rounds x into the workspace's slabs. A thread owns eight inputs of one row, and the threads of a
// chunk are neighbouring lanes. Rows that take no matrix get their output here.
#pragma once

#include <cstdint>

#include "matmul/output.h"
#include "matmul/rounding.h"
#include "platform/bytes.h"
#include "platform/lanes.h"
#include "platform/launch.h"
#include "platform/memory.h"
#include "platform/prefetch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct RoundKernel {
  static constexpr int kThreads = 128;
  static constexpr int kEach = 8;

  struct Params {
    Product product;
    uint32_t across;  // Blocks for each row.
    bool vectors;     // Whether every row of x is aligned to one.
  };
  using Shared = platform::NoShared;
  using Eight = float[kEach];

  ISOBIT_DEVICE static void warm_up(const Params& params) {
    platform::let_next_kernel_warm_up();
    if (threadIdx.x == 0) platform::prefetch(params.product.packed);
  }

  ISOBIT_DEVICE static void read_vectors(const Product& product, int64_t index, Eight& x) {
    if (product.x_dtype == ISOBIT_F32) {
      const auto words = platform::load_words<kEach>(static_cast<const float*>(product.x) + index);
      ISOBIT_UNROLL
      for (int i = 0; i < kEach; ++i) x[i] = numerics::float_of(words.word[i]);
      return;
    }
    const auto words =
        platform::load_words<kEach / 2>(static_cast<const uint16_t*>(product.x) + index);
    ISOBIT_UNROLL
    for (int i = 0; i < kEach; ++i) {
      x[i] = widen_half(static_cast<uint16_t>(words.word[i / 2] >> (i % 2 * 16)), product.x_dtype);
    }
  }

  // In the order of the packed columns. The plain order is tried first, so that its load does not
  // wait for the header's.
  ISOBIT_DEVICE static void read(const Params& params, const uint8_t* matrix, int64_t row,
                                 int first, Eight& x) {
    const Product& product = params.product;
    const int64_t start = row * product.x_stride;
    const bool permuted = product.weight.coding == Coding::kZeroPoint &&
                          platform::load_aligned<int32_t>(matrix + offsetof(Header, permuted)) != 0;
    if (params.vectors) read_vectors(product, start + first, x);
    if (params.vectors && !permuted) return;
    ISOBIT_UNROLL
    for (int i = 0; i < kEach; ++i) {
      const uint32_t input = permuted ? product.weight.input_of(matrix, first + i) : first + i;
      x[i] = read_float(product.x, product.x_dtype, start + input, params.vectors);
    }
  }

  ISOBIT_DEVICE static uint32_t peak_of_chunk(const Eight& x, int chunk) {
    const auto larger = [](uint32_t a, uint32_t b) { return a > b ? a : b; };
    uint32_t peak = 0;
    ISOBIT_UNROLL
    for (const float value : x) peak = larger(peak, magnitude_bits(value));
    peak = larger(peak, platform::shuffle_xor<8>(peak, 1));
    peak = larger(peak, platform::shuffle_xor<8>(peak, 2));
    return larger(peak, platform::shuffle_xor<8>(peak, chunk == 64 ? 4 : 0));
  }

  ISOBIT_DEVICE static void write_planes(const Eight& x, const ChunkScale& scale, uint8_t* target,
                                         int chunk) {
    uint32_t limbs[kEach];  // Three signed bytes each: a byte over 127 carries into the next.
    ISOBIT_UNROLL
    for (int i = 0; i < kEach; ++i) limbs[i] = (scale.round(x[i]) + 0x8080) ^ 0x8080;
    ISOBIT_UNROLL
    for (int limb = 0; limb < kLimbs; ++limb) {
      const auto pair = [&](int i) {
        return platform::permute_bytes(limbs[i], limbs[i + 1], 0x40 + 0x11 * limb);
      };
      *reinterpret_cast<platform::Words<2>*>(target + limb * plane_bytes(chunk)) = {
          {platform::permute_bytes(pair(0), pair(2), 0x5410),
           platform::permute_bytes(pair(4), pair(6), 0x5410)}};
    }
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const Product& product = params.product;
    const Weight& weight = product.weight;
    const uint32_t row = blockIdx.x / params.across;
    const auto thread = static_cast<int>(blockIdx.x % params.across * kThreads + threadIdx.x);
    const int32_t expert = product.routing.expert_of(row);
    if (!product.routing.has(expert)) {
      for (int64_t n = thread; n < weight.outputs; n += params.across * kThreads) {
        store_rounded(product.output, row, n, value_without_expert(expert));
      }
      return;
    }
    const uint8_t* matrix = product.matrix(expert);
    const auto unit = platform::load_aligned<float>(matrix + offsetof(Header, unit));
    const int first = thread * kEach;
    Eight x{};
    if (first < weight.inputs()) read(params, matrix, row / product.top_k, first, x);
    const ChunkScale scale(peak_of_chunk(x, weight.chunk), unit);
    if (first >= weight.inputs()) return;

    const uint32_t slot = product.routing.experts == 0 ? row : product.slot_of_row[row];
    const int chunk = weight.chunk == 64 ? first / 64 : first / 32;
    const int within = first - chunk * weight.chunk;
    uint8_t* slab = product.slabs + (int64_t{slot / kPanelSlots} * weight.chunks + chunk) *
                                        slab_bytes(weight.chunk);
    write_planes(x, scale, slab + slot % kPanelSlots * weight.chunk + within, weight.chunk);
    if (within == 0) {
      reinterpret_cast<float*>(slab + kLimbs * plane_bytes(weight.chunk))[slot % kPanelSlots] =
          scale.of_sum;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
