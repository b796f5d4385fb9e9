// Reads single codes and scales from a checkpoint's tensors in one of isobit_matmul_format's
// formats. Outputs and columns count from the start of the slice that is packed.
#pragma once

#include <cstdint>

#include "formats/gptq_weight.h"
#include "isobit/matmul.h"
#include "numerics/scale_formats.h"

namespace isobit::four_bit {

// `Args` names its tensors as isobit_matmul_pack_args does, with source_inputs set.
template <class Args>
class Source {
 public:
  ISOBIT_HOST_DEVICE Source(const Args& args, const gptq::Weight& gptq, isobit_matmul_format format,
                            int64_t block_size)
      : args_(args), gptq_(gptq), format_(format), block_size_(block_size) {}

  // With act-order, `column` is the input that a packed column stands for.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t code(int64_t output, int64_t column) const {
    if (format_ == ISOBIT_MATMUL_GPTQ) {
      return gptq_code(args_.first_output + output, args_.first_input + column);
    }
    const int64_t i = element(output, column);
    const auto* bytes = static_cast<const uint8_t*>(args_.codes);
    if (format_ <= ISOBIT_MATMUL_TABLE_16) return nibble(bytes, i ^ 1);
    if (format_ == ISOBIT_MATMUL_MXFP4) return nibble(bytes, i);
    return nibble(ggml_block(i) + ggml_scale_bytes(), i % 16 * 2 + i % 32 / 16);
  }

  // Whether the eight codes from `column` fill four bytes of the tensor.
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has_word_at(int64_t output, int64_t column) const {
    return (format_ <= ISOBIT_MATMUL_TABLE_16 || format_ == ISOBIT_MATMUL_MXFP4) &&
           element(output, column) % 2 == 0;
  }

  // Those codes, the first in the lowest nibble.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t word(int64_t output, int64_t column) const {
    const auto stored = load_unaligned<uint32_t>(
        static_cast<const uint8_t*>(args_.codes) + (element(output, column) >> 1), 0);
    if (format_ == ISOBIT_MATMUL_MXFP4) return stored;
    return (stored >> 4 & 0x0f0f0f0fU) | (stored & 0x0f0f0f0fU) << 4;
  }

  // MXFP4's is halved, for a table of doubled entries.
  [[nodiscard]] ISOBIT_HOST_DEVICE float scale(int64_t output, int64_t column) const {
    if (format_ == ISOBIT_MATMUL_GPTQ) {
      return numerics::load_float(gptq_.scales, gptq_.scale_dtype,
                                  group_of(column) * gptq_.columns + args_.first_output + output);
    }
    const int64_t i = element(output, column);
    if (format_ <= ISOBIT_MATMUL_TABLE_16) return absmax(i / block_size_);
    if (format_ == ISOBIT_MATMUL_MXFP4) return numerics::half_of_e8m0(args_.scales[i / 32]);
    if (format_ == ISOBIT_MATMUL_GGML_MXFP4) return numerics::half_of_e8m0(*ggml_block(i));
    return numerics::F16::widen(f16_scale(output, column));
  }

  // Of Q4_0 and IQ4_NL.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint16_t f16_scale(int64_t output, int64_t column) const {
    return load_unaligned<uint16_t>(ggml_block(element(output, column)), 0);
  }

  // Of GPTQ.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t zero(int64_t output, int64_t column) const {
    const int64_t position = position_across(args_.first_output + output);
    const int64_t word = group_of(column) * gptq::words_across(gptq_) + position / 8;
    const uint32_t zeros =
        load_unaligned<uint32_t>(gptq_.qzeros, word) + gptq::zero_word_addend(gptq_);
    return ((zeros >> (position % 8 * 4)) + (gptq_.format == ISOBIT_GPTQ_V1 ? 1 : 0)) & 15;
  }

  // Low nibbles first.
  ISOBIT_HOST_DEVICE static uint32_t nibble(const void* bytes, int64_t index) {
    return static_cast<const uint8_t*>(bytes)[index >> 1] >> (4 * (index & 1)) & 15U;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t element(int64_t output, int64_t column) const {
    return (args_.first_output + output) * args_.source_inputs + args_.first_input + column;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t group_of(int64_t column) const {
    return block_size_ == -1 ? 0 : (args_.first_input + column) / block_size_;
  }

 private:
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
    return gptq_.format == ISOBIT_GPTQ_AWQ ? (n & ~int64_t{7}) + gptq::awq_nibble(n) : n;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t gptq_code(int64_t n, int64_t k) const {
    return nibble(gptq_.qweight, gptq_.format == ISOBIT_GPTQ_AWQ
                                     ? k * gptq::words_across(gptq_) * 8 + position_across(n)
                                     : (k / 8 * gptq_.columns + n) * 8 + k % 8);
  }

  const Args& args_;
  const gptq::Weight& gptq_;
  isobit_matmul_format format_;
  int64_t block_size_;
};

}  // namespace isobit::four_bit
