// The codes and scales of a packed weight, from a checkpoint's tensors. Packing on the CPU and on
// the GPU both use it.
#pragma once

#include <cstdint>

#include "formats/four_bit_source.h"
#include "ops/matmul/operators.h"
#include "ops/matmul/rounding.h"

namespace isobit::matmul {

class Source {
 public:
  ISOBIT_HOST_DEVICE explicit Source(const Packing& packing)
      : packing_(packing),
        tensors_(packing.args, packing.gptq, packing.weight.format, packing.weight.block_size) {}

  // The eight codes from column `first`, as a record stores them.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t word(int64_t output, int64_t first) const {
    if (tensors_.has_word_at(output, first)) return tensors_.word(output, first);
    const Weight& weight = packing_.weight;
    const bool permuted = packing_.header.permuted != 0;
    uint32_t made = 0;
    ISOBIT_NO_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int64_t column =
          permuted ? weight.input_of(packing_.args.packed, first + i) : first + i;
      made |= tensors_.code(output, column) << (4 * nibble_of(weight.coding, i));
    }
    return made;
  }

  // As a record stores it.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t scale(int64_t output, int64_t column) const {
    const isobit_matmul_format format = packing_.weight.format;
    if (packing_.weight.has_f16_scales()) return tensors_.f16_scale(output, column);
    const float scale = tensors_.scale(output, column);
    if (format == ISOBIT_MATMUL_GPTQ) return scale_with_zero(scale, tensors_.zero(output, column));
    if (format <= ISOBIT_MATMUL_TABLE_16) return numerics::F32::round(scale);
    return numerics::bits_of(scale) >> 16;  // A bf16 holds it exactly.
  }

 private:
  const Packing& packing_;
  four_bit::Source<isobit_matmul_pack_args> tensors_;
};

}  // namespace isobit::matmul
