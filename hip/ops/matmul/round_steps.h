// Rounds x on the GPU. A thread owns eight inputs of one row, and the threads of a chunk are
// neighbouring lanes.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "ops/matmul/output.h"
#include "ops/matmul/rounding.h"
#include "platform/bytes.h"
#include "platform/memory.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

class EightInputs {
 public:
  static constexpr int kCount = 8;

  // Packed columns from `first` on, of row `row` of x. The plain order is tried first, so that its
  // load does not wait for the header's.
  ISOBIT_DEVICE void read(const Product& product, const uint8_t* matrix, int64_t row, int first) {
    const int64_t start = row * product.x_stride;
    const bool permuted = product.weight.coding == Coding::kZeroPoint &&
                          platform::load_aligned<int32_t>(matrix + offsetof(Header, permuted)) != 0;
    if (product.x_aligned) read_vectors(product, start + first);
    if (product.x_aligned && !permuted) return;
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const uint32_t input = permuted ? product.weight.input_of(matrix, first + i) : first + i;
      x_[i] = device::read_float(product.x, product.x_dtype, start + input, product.x_aligned);
    }
  }

  // Every lane calls it.
  [[nodiscard]] ISOBIT_DEVICE ChunkScale scale(int chunk, float unit) const {
    uint32_t peak = 0;
    ISOBIT_UNROLL
    for (const float value : x_) peak = device::larger(peak, magnitude_bits(value));
    peak = device::max_lanes<4>(peak);
    return {device::larger(peak, platform::shuffle_xor<8>(peak, chunk == 64 ? 4 : 0)), unit};
  }

  ISOBIT_DEVICE void write(const ChunkScale& scale, uint8_t* lowest_plane, int plane_stride) const {
    uint32_t limbs[kCount];  // Three signed bytes each: a byte over 127 carries into the next.
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) limbs[i] = (scale.round(x_[i]) + 0x8080) ^ 0x8080;
    ISOBIT_UNROLL
    for (int limb = 0; limb < kLimbs; ++limb) {
      const auto pair = [&](int i) {
        return platform::permute_bytes(limbs[i], limbs[i + 1], 0x40 + 0x11 * limb);
      };
      *reinterpret_cast<platform::Words<2>*>(lowest_plane + limb * plane_stride) = {
          {platform::permute_bytes(pair(0), pair(2), 0x5410),
           platform::permute_bytes(pair(4), pair(6), 0x5410)}};
    }
  }

 private:
  ISOBIT_DEVICE void read_vectors(const Product& product, int64_t index) {
    if (product.x_dtype == ISOBIT_F32) {
      const auto words = platform::load_words<kCount>(static_cast<const float*>(product.x) + index);
      ISOBIT_UNROLL
      for (int i = 0; i < kCount; ++i) x_[i] = numerics::float_of(words.word[i]);
      return;
    }
    const auto words =
        platform::load_words<kCount / 2>(static_cast<const uint16_t*>(product.x) + index);
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      x_[i] = device::widen_half(static_cast<uint16_t>(words.word[i / 2] >> (i % 2 * 16)),
                                 product.x_dtype);
    }
  }

  float x_[kCount]{};
};

ISOBIT_DEVICE float unit_of(const uint8_t* matrix) {
  return platform::load_aligned<float>(matrix + offsetof(Header, unit));
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
