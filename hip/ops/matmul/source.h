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

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t code(int64_t output, int64_t column) const {
    const bool permuted = packing_.header.permuted != 0;
    return tensors_.code(
        output, permuted ? packing_.weight.input_of(packing_.args.packed, column) : column);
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
