// How ggml's blocks of whole numbers get on the grid, as source.h says for other codes.
#pragma once

#include <cstdint>

#include "formats/ggml_blocks.h"
#include "ops/linear/problems.h"

namespace isobit::linear {

// Those formats are numbered from here as ggml numbers its types.
inline constexpr int kGgmlFormats = int{ISOBIT_LINEAR_GGML_Q4_1} - ISOBIT_GGML_Q4_1;

ISOBIT_HOST_DEVICE constexpr bool has_ggml_integers(isobit_linear_format format) {
  return ggml::has_integers(format - kGgmlFormats);
}

// A quarter of a chunk. It may lie in the padding, where its multipliers and offset are zero.
class GgmlQuarter {
 public:
  ISOBIT_HOST_DEVICE GgmlQuarter(const Packing& packing, int32_t output, int32_t first)
      : coding_(packing.weight.coding),
        output_(output % kTileOutputs),
        quarter_(first / kQuarterInputs % kQuarters) {
    if (output >= packing.weight.outputs || first >= packing.weight.inputs) return;
    const isobit_linear_pack_args& args = packing.args;
    run_ = ggml::Run(packing.format - kGgmlFormats, args.codes,
                     (args.first_output + output) * args.source_inputs + args.first_input + first);
  }

  // Of its first or its second block. Most formats have one, and so a second length of 0.
  [[nodiscard]] ISOBIT_HOST_DEVICE float length(int block) const {
    const int size = coding_ == Coding::kInt6 ? kQuarterInputs / 2 : kQuarterInputs;
    const int first = block * size;
    if (first == kQuarterInputs) return 0;
    float squares = 0;
    ISOBIT_NO_UNROLL
    for (int k = first; k < first + size; k += 4) {
      const uint32_t codes = run_.four_codes(k);
      for (int i = 0; i < 4; ++i) {
        const float value = has_offset(coding_) ? run_.value(codes, i) : run_.entry(codes, i);
        squares += value * value;
      }
    }
    const float root = __builtin_sqrtf(squares);
    if (!has_offset(coding_)) return run_.scale(first) * root;
    // The offset can cancel the products, but not the errors of rounding it and the multiplier.
    return larger_size(root, larger_size(run_.scale(0), run_.offset()));
  }

  ISOBIT_HOST_DEVICE void write(float step, uint8_t* record) const {
    const Gaps gaps = gaps_of(coding_);
    uint32_t extra = 0;
    ISOBIT_NO_UNROLL
    for (int index = 0, within = 0; index < code_bits(coding_); ++index) {
      uint32_t word = word_of(index);
      if (has_gaps(coding_)) {
        if (within == 0) extra = word_of(code_bits(coding_) + (index == 0 ? 0 : 1));
        word |= (extra & gaps.part(within)) << gaps.rise(within);
        within = within + 1 == gaps.words ? 0 : within + 1;
      }
      *reinterpret_cast<uint32_t*>(record + word_offset(coding_, output_, quarter_, index)) = word;
    }
    auto* scales =
        reinterpret_cast<uint16_t*>(record + scale_offset(coding_, output_, quarter_, 0));
    scales[output_ % 2] = multiplier(run_.scale(0), step);
    if (coding_ == Coding::kInt6) scales[2 + output_ % 2] = multiplier(run_.scale(16), step);
    if (has_offset(coding_)) {
      const float offset = numerics::is_usable(step) ? run_.offset() / step : 0;
      scales[2 + output_ % 2] = numerics::F16::round(offset * numerics::kGridOne);
    }
  }

 private:
  ISOBIT_HOST_DEVICE static float larger_size(float a, float b) {
    using namespace numerics;
    return larger_step(float_of(magnitude_bits(a)), float_of(magnitude_bits(b)));
  }

  // With nothing in its gaps.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t word_of(int index) const {
    const int first = 2 * index * pairs_in_word(coding_);
    uint32_t word = 0;
    ISOBIT_NO_UNROLL
    for (int i = 0; i < 2 * pairs_in_word(coding_) && first + i < kQuarterInputs; i += 2) {
      const int k = first + i;
      const uint32_t pair = run_.four_codes(k & -4) >> (k % 4 * 8);
      word |= ((pair & 0xff) | (pair & 0xff00) << 8) << code_shift(coding_, i);
    }
    return word;
  }

  // With an offset it is a multiple of 2^-12, so that a value is exact in f32 before it is rounded.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint16_t multiplier(float scale, float step) const {
    if (!numerics::is_usable(step)) return 0;
    const float exact = scale / step;
    constexpr float kOrigin = numerics::kWholeOrigin * 0x1p-12F;
    const bool small = has_offset(coding_) && __builtin_fabsf(exact) < 0.25F;
    return rounded_multiplier(small ? exact + kOrigin - kOrigin : exact);
  }

  Coding coding_;
  int output_;
  int quarter_;
  ggml::Run run_;
};

}  // namespace isobit::linear
