// How a quantized weight gets on the grid. The CPU and the GPU pack it by these same steps, a
// quarter of a chunk at a time.
#pragma once

#include <cstdint>

#include "formats/four_bit_source.h"
#include "ops/linear/problems.h"

namespace isobit::linear {

// Scales a table by a power of two, so that its largest entry is just under 2^18 on the grid.
ISOBIT_HOST_DEVICE void make_entries(const Packing& packing, Entries& entries) {
  using namespace numerics;
  const auto entry = [&](int code) {
    const float* given = packing.args.table;
    return given == nullptr ? packing.table[code] : load_unaligned<float>(given, code);
  };
  uint32_t peak = 0;
  entries.not_finite = 0;
  ISOBIT_NO_UNROLL
  for (int code = 0; code < 16; ++code) {
    if (!is_finite(entry(code))) {
      entries.not_finite |= 1U << code;
    } else if (magnitude_bits(entry(code)) > peak) {
      peak = magnitude_bits(entry(code));
    }
  }
  const int exponent = exponent_above(peak) < -100 ? -100 : exponent_above(peak);
  entries.unit = power_of_two(exponent - 18);
  for (uint16_t& half : entries.header.entries) half = 0;
  ISOBIT_NO_UNROLL
  for (int code = 0; code < 16; ++code) {
    if (!is_finite(entry(code))) continue;
    entries.header.entries[code] = F16::round(entry(code) * power_of_two(18 - exponent) * kGridOne);
  }
}

// Columns are those of the packed weight, and must be within it.
class Source {
 public:
  ISOBIT_HOST_DEVICE explicit Source(const Packing& packing)
      : packing_(packing),
        args_(packing.args),
        four_bit_(packing.args, packing.gptq, packing.format, packing.block_size) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t code(int32_t output, int32_t column) const {
    const int32_t* order = packing_.weight.order(packing_.packed());
    const int64_t input = order == nullptr ? column : order[column];
    if (packing_.format < ISOBIT_LINEAR_DENSE) return four_bit_.code(output, input);
    if (packing_.format >= ISOBIT_LINEAR_INT4) {
      const int64_t row = (args_.first_output + output) * ceil_div(args_.source_inputs, 8) * 8;
      return FourBit::nibble(args_.values, row + args_.first_input + input);
    }
    const uint8_t byte =
        static_cast<const uint8_t*>(args_.values)[four_bit_.element(output, input)];
    return packing_.format == ISOBIT_LINEAR_INT8 ? byte ^ 0x80U : byte;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float scale(int32_t output, int32_t column) const {
    if (packing_.format < ISOBIT_LINEAR_DENSE) return four_bit_.scale(output, column);
    const int64_t row = (args_.first_output + output) / args_.block_rows;
    return numerics::load_float(args_.block_scales, args_.scale_dtype, block(row, column));
  }

  // The code whose entry is 0, unless there is a table.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t zero(int32_t output, int32_t column) const {
    if (packing_.format == ISOBIT_LINEAR_GPTQ) return four_bit_.zero(output, column);
    if (packing_.format == ISOBIT_LINEAR_INT8) return 0x80;
    if (packing_.format == ISOBIT_LINEAR_INT4) return 8;
    if (packing_.format != ISOBIT_LINEAR_INT4_ASYMMETRIC) return 0;
    const int64_t n = args_.first_output + output;
    return FourBit::nibble(args_.zero_points, block(n / 8, column) * 8 + n % 8);
  }

  // For FP8 and integers whose blocks part a quarter, and which are therefore packed as dense.
  [[nodiscard]] ISOBIT_HOST_DEVICE float value(int32_t output, int32_t column) const {
    if (packing_.format <= ISOBIT_LINEAR_DENSE) return 0;  // So that no other format is compiled.
    const uint32_t stored = code(output, column);
    const float entry = packing_.format == ISOBIT_LINEAR_FP8
                            ? numerics::widen_e4m3(stored)
                            : static_cast<float>(static_cast<int>(stored - zero(output, column)));
    return entry * scale(output, column);
  }

 private:
  using FourBit = four_bit::Source<isobit_linear_pack_args>;

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t block(int64_t row, int32_t column) const {
    const int64_t size = packing_.block_size;
    return row * (size == -1 ? 1 : ceil_div(args_.source_inputs, size)) +
           four_bit_.group_of(column);
  }

  const Packing& packing_;
  const isobit_linear_pack_args& args_;
  FourBit four_bit_;
};

// A quarter of a coded weight's chunk. It may lie in the padding, where the weight is zero.
class CodedQuarter {
 public:
  ISOBIT_HOST_DEVICE CodedQuarter(const Packing& packing, const Entries& entries, int32_t output,
                                  int32_t first)
      : packing_(packing), entries_(entries), source_(packing), output_(output), first_(first) {
    const int32_t left = output < packing.weight.outputs ? packing.weight.inputs - first : 0;
    count_ = left < 0 ? 0 : left < kQuarterInputs ? left : kQuarterInputs;
    if (count_ == 0) return;
    scale_ = source_.scale(output, first);
    zero_ = source_.zero(output, first);
  }

  // The length of its values, within a few roundings.
  [[nodiscard]] ISOBIT_HOST_DEVICE float length() const {
    float squares = 0;
    ISOBIT_NO_UNROLL
    for (int k = 0; k < count_; ++k) {
      const float whole = entry(source_.code(output_, first_ + k));
      squares = __builtin_fmaf(whole, whole, squares);
    }
    return scale_ * (__builtin_sqrtf(squares) * unit());
  }

  // x is zero in the padding, but the weight must keep within the bound there too. A table need
  // not have a zero, so its formats fill whole blocks or have one at code 8.
  ISOBIT_HOST_DEVICE void write(float step, uint8_t* record) const {
    const Weight& weight = packing_.weight;
    const int output = output_ % kTileOutputs;
    const int quarter = first_ / kQuarterInputs % kQuarters;
    const int bits = code_bits(weight.coding);
    const int in_word = 32 / bits;
    const uint32_t padding = count_ > 0 ? zero_ : block_zero();
    ISOBIT_NO_UNROLL
    for (int index = 0; index < bits; ++index) {
      uint32_t word = 0;
      ISOBIT_NO_UNROLL
      for (int i = 0; i < in_word; ++i) {
        const int k = index * in_word + i;
        const uint32_t code = k < count_ ? source_.code(output_, first_ + k) : padding;
        word |= code << code_shift(weight.coding, i);
      }
      reinterpret_cast<uint32_t*>(record + code_offset(output, quarter, index / 4))[index % 4] =
          word;
    }
    if (quarter % (1 << weight.block_shift) != 0) return;
    auto* scales = reinterpret_cast<uint16_t*>(
        record + scale_offset(weight.coding, output, quarter, weight.block_shift));
    scales[output % 2] = multiplier(step);
    if (weight.coding == Coding::kZeroPoint) scales[2 + output % 2] = zero_;
  }

 private:
  // Of the block that this quarter would be in.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t block_zero() const {
    const int32_t start = first_ & -(kQuarterInputs << packing_.weight.block_shift);
    const bool present = output_ < packing_.weight.outputs && start < packing_.weight.inputs;
    return present ? source_.zero(output_, start) : 0;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float unit() const {
    if (packing_.weight.coding == Coding::kTable) return entries_.unit;
    return packing_.weight.coding == Coding::kFloat8 ? 0x1p-9F : 1;
  }

  // A whole number, or NaN.
  [[nodiscard]] ISOBIT_HOST_DEVICE float entry(uint32_t code) const {
    if (packing_.weight.coding == Coding::kFloat8) return numerics::widen_e4m3(code) * 0x1p9F;
    if (packing_.weight.coding != Coding::kTable) {
      return static_cast<float>(static_cast<int>(code - zero_));
    }
    if ((entries_.not_finite >> code & 1) != 0) return numerics::float_of(numerics::F32::kNaN);
    return numerics::F16::widen(entries_.header.entries[code]) * 0x1p24F;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint16_t multiplier(float step) const {
    return numerics::is_usable(step) ? rounded_multiplier(scale_ * unit() / step) : 0;
  }

  const Packing& packing_;
  const Entries& entries_;
  Source source_;
  int32_t output_;
  int32_t first_;
  int count_;
  float scale_ = 0;
  uint32_t zero_ = 0;
};

// The step that an output is packed with. `steps` that are too small would break the bound.
ISOBIT_HOST_DEVICE float step_to_pack(const Packing& packing, int32_t output, float own) {
  if (packing.args.steps == nullptr || output >= packing.weight.outputs) return own;
  return numerics::larger_step(own, numerics::sound_step(packing.args.steps[output]));
}

}  // namespace isobit::linear
