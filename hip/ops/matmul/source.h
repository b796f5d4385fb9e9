// Reads single codes and scales from a checkpoint's tensors. Packing on the CPU and on the GPU both
// use it; indices are those of the packed weight.
#pragma once

#include <cstdint>

#include "numerics/scale_formats.h"
#include "ops/matmul/operators.h"
#include "ops/matmul/rounding.h"

namespace isobit::matmul {

class Source {
 public:
  ISOBIT_HOST_DEVICE explicit Source(const Packing& packing)
      : packing_(packing), args_(packing.args), format_(packing.weight.format) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t code(int64_t output, int64_t column) const {
    if (format_ == ISOBIT_MATMUL_GPTQ) return gptq_code(args_.first_output + output, column);
    const int64_t i = element(output, column);
    const auto* bytes = static_cast<const uint8_t*>(args_.codes);
    if (format_ <= ISOBIT_MATMUL_TABLE_16) return nibble(bytes, i ^ 1);
    if (format_ == ISOBIT_MATMUL_MXFP4) return nibble(bytes, i);
    return nibble(ggml_block(i) + ggml_scale_bytes(), i % 16 * 2 + i % 32 / 16);
  }

  // As a record stores it.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t scale(int64_t output, int64_t column) const {
    if (format_ == ISOBIT_MATMUL_GPTQ) return gptq_scale(args_.first_output + output, column);
    const int64_t i = element(output, column);
    if (format_ <= ISOBIT_MATMUL_TABLE_16) {
      return numerics::F32::round(absmax(i / packing_.weight.block_size));
    }
    if (packing_.weight.has_f16_scales()) return load_unaligned<uint16_t>(ggml_block(i), 0);
    const uint8_t byte = format_ == ISOBIT_MATMUL_MXFP4 ? args_.scales[i / 32] : *ggml_block(i);
    return numerics::bits_of(numerics::half_of_e8m0(byte)) >> 16;  // A bf16 holds it exactly.
  }

 private:
  // Low nibbles first.
  ISOBIT_HOST_DEVICE static uint32_t nibble(const void* bytes, int64_t index) {
    return static_cast<const uint8_t*>(bytes)[index >> 1] >> (4 * (index & 1)) & 15U;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t element(int64_t output, int64_t column) const {
    return (args_.first_output + output) * args_.source_inputs + args_.first_input + column;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE int ggml_scale_bytes() const {
    return format_ == ISOBIT_MATMUL_GGML_MXFP4 ? 1 : 2;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE const uint8_t* ggml_block(int64_t i) const {
    return static_cast<const uint8_t*>(args_.codes) + i / 32 * (16 + ggml_scale_bytes());
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float absmax(int64_t block) const {
    if (args_.absmax_codes == nullptr) return load_unaligned<float>(args_.absmax, block);
    const float product =
        load_unaligned<float>(args_.nested_table, args_.absmax_codes[block]) *
        load_unaligned<float>(args_.nested_absmax, block / args_.nested_block_size);
    return product + args_.nested_offset;
  }

  // The nibble of a row of qzeros, or of AWQ's qweight.
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t position_across(int64_t n) const {
    return packing_.gptq.format == ISOBIT_GPTQ_AWQ ? (n & ~int64_t{7}) + gptq::awq_nibble(n) : n;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t gptq_code(int64_t n, int64_t column) const {
    const gptq::Weight& source = packing_.gptq;
    const int64_t k = packing_.header.permuted != 0 ? packing_.weight.input_of(args_.packed, column)
                                                    : args_.first_input + column;
    return nibble(source.qweight, source.format == ISOBIT_GPTQ_AWQ
                                      ? k * gptq::words_across(source) * 8 + position_across(n)
                                      : (k / 8 * source.columns + n) * 8 + k % 8);
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t gptq_scale(int64_t n, int64_t column) const {
    const gptq::Weight& source = packing_.gptq;
    const int64_t size = packing_.weight.block_size;
    const int64_t group = size == -1 ? 0 : (args_.first_input + column) / size;
    const int64_t position = position_across(n);
    const uint32_t zeros =
        load_unaligned<uint32_t>(source.qzeros, group * gptq::words_across(source) + position / 8) +
        gptq::zero_word_addend(source);
    const uint32_t zero = (zeros >> (position % 8 * 4)) + (source.format == ISOBIT_GPTQ_V1 ? 1 : 0);
    return scale_with_zero(
        numerics::load_float(source.scales, source.scale_dtype, group * source.columns + n),
        zero & 15);
  }

  const Packing& packing_;
  const isobit_matmul_pack_args& args_;
  isobit_matmul_format format_;
};

}  // namespace isobit::matmul
