// Single values of a packed weight, read without vector or matrix instructions.
#pragma once

#include <cstdint>

#include "numerics/scale_formats.h"
#include "ops/linear/problems.h"

namespace isobit::linear {

// The f16 on the grid for column `k` of a record's output.
ISOBIT_HOST_DEVICE uint16_t grid_value(const Weight& weight, const uint8_t* packed,
                                       const uint8_t* record, int output, int k) {
  using numerics::F16;
  const int quarter = k / kQuarterInputs;
  const int i = k % kQuarterInputs;
  if (weight.coding == Coding::kDense) {
    const int row = row_of_output(output);
    const Slab& slab = reinterpret_cast<const Slab*>(record)[row / kSlabRows];
    return slab.word[i / 2][row % kSlabRows][quarter] >> (i % 2 * 16);
  }
  const Coding coding = weight.coding;
  const int in_word = 2 * pairs_in_word(coding);
  const uint32_t word = code_word(coding, i / in_word, [&](int index) {
    return *reinterpret_cast<const uint32_t*>(record + word_offset(coding, output, quarter, index));
  });
  const uint32_t code = word >> code_shift(coding, i % in_word) & ((1U << code_bits(coding)) - 1);
  const auto* scales = reinterpret_cast<const uint16_t*>(
      record + scale_offset(weight.coding, output, quarter, weight.block_shift));
  float entry = 0;
  if (weight.coding == Coding::kTable) {
    entry = F16::widen(reinterpret_cast<const Header*>(packed)->entries[code]);
  } else if (weight.coding == Coding::kFloat8) {
    entry = (code & 0x7f) == 0x7f ? 0 : numerics::widen_e4m3(code) * 0x1p-15F;
  } else {
    const int zero = coding == Coding::kZeroPoint ? scales[2 + output % 2] : fixed_zero(coding);
    entry = static_cast<float>(static_cast<int>(code) - zero) * numerics::kGridOne;
  }
  // The product and the sum are exact in f32.
  const bool second = coding == Coding::kInt6 && i >= kQuarterInputs / 2;
  const float product = entry * F16::widen(scales[(second ? 2 : 0) + output % 2]);
  return F16::round(has_offset(coding) ? product + F16::widen(scales[2 + output % 2]) : product);
}

ISOBIT_HOST_DEVICE void expand_one(const Expansion& work, int32_t matrix, int32_t output,
                                   int32_t column) {
  const Weight& weight = work.weight;
  const int32_t input =
      FloatRows{.inputs = weight.inputs, .order = weight.order(work.packed)}.input_of(column);
  if (input < 0) return;
  const int64_t tile = int64_t{matrix} * weight.tiles() + output / kTileOutputs;
  const uint8_t* record = work.packed + weight.record_offset(tile, column / kChunk);
  const auto whole = [&](const uint8_t* term) {
    return numerics::grid_integer(
        grid_value(weight, work.packed, term, output % kTileOutputs, column % kChunk));
  };
  auto value = static_cast<float>(whole(record));
  if (weight.has_second_term()) {
    value += static_cast<float>(whole(record + code_bytes(Coding::kDense))) *
             (1.0F / numerics::kSecondTermGain);
  }
  const auto* steps = reinterpret_cast<const float*>(work.packed + weight.steps_offset(tile));
  work.output.store(int64_t{matrix} * weight.outputs + output, input,
                    value * steps[output % kTileOutputs]);
}

}  // namespace isobit::linear
