// ggml's blocks of whole numbers: Q8_0, Q4_1, Q5_0, Q5_1 and the K-quants. A value is
// (code - zero) * scale + offset, and the product is exact in f32.
#pragma once

#include <cstdint>

#include "isobit/lut.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::ggml {

// The other types have a table of 16 entries.
ISOBIT_HOST_DEVICE constexpr bool has_integers(isobit_ggml_type type) {
  return type >= ISOBIT_GGML_Q4_1 && type <= ISOBIT_GGML_Q6_K;
}

// Thirty-two neighbouring values. They share an offset, and each half of them a scale.
class Run {
 public:
  static constexpr int kValues = 32;

  // Zeros, which read no memory.
  Run() = default;

  // The run that holds element `index` of the tensor at `blocks`, which may be any address.
  ISOBIT_HOST_DEVICE Run(isobit_ggml_type type, const void* blocks, int64_t index) {
    const auto* start = static_cast<const uint8_t*>(blocks);
    const int run = static_cast<int>(index >> 5 & 7);
    if (type == ISOBIT_GGML_Q6_K) {
      read_q6_k(start + (index >> 8) * 210, run);
    } else if (type >= ISOBIT_GGML_Q4_K) {
      const bool five = type == ISOBIT_GGML_Q5_K;
      read_q4_k(start + (index >> 8) * (five ? 176 : 144), run, five);
    } else if (type == ISOBIT_GGML_Q8_0) {
      read_q8_0(start + (index >> 5) * 34);
    } else {
      read_small(start, index >> 5, type != ISOBIT_GGML_Q5_0, type != ISOBIT_GGML_Q4_1);
    }
  }

  // Codes k to k + 3, for a multiple of 4. Each has a byte, and the first is the lowest.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t four_codes(int k) const {
    if (low_ == nullptr) return 0;
    if (zero_ == 128) return load_unaligned<uint32_t>(low_ + k, 0) ^ 0x80808080U;
    if (in_halves_) {
      const uint32_t fifth = (fifth_bits_ >> k & 15) * 0x00204081U & 0x01010101U;
      return (load_unaligned<uint32_t>(low_ + k % 16, 0) >> (k / 16 * 4) & kNibbles) | fifth << 4;
    }
    const uint32_t low = load_unaligned<uint32_t>(low_ + k, 0) >> low_shift_ & kNibbles;
    return low | (load_unaligned<uint32_t>(high_ + k, 0) >> high_shift_ & high_mask_) << 4;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE int zero() const { return zero_; }
  [[nodiscard]] ISOBIT_HOST_DEVICE float scale(int k) const { return k < 16 ? early_ : late_; }
  // -0 if the type has none, since adding that changes nothing.
  [[nodiscard]] ISOBIT_HOST_DEVICE float offset() const { return offset_; }

  // These two take four_codes(k - k % 4).
  [[nodiscard]] ISOBIT_HOST_DEVICE float entry(uint32_t codes, int k) const {
    return static_cast<float>(static_cast<int>(codes >> (k % 4 * 8) & 0xff) - zero_);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE float value(uint32_t codes, int k) const {
    return entry(codes, k) * scale(k) + offset_;
  }

 private:
  static constexpr uint32_t kNibbles = 0x0f0f0f0f;

  ISOBIT_HOST_DEVICE static float half_at(const uint8_t* bytes) {
    return numerics::F16::widen(load_unaligned<uint16_t>(bytes, 0));
  }

  ISOBIT_HOST_DEVICE void read_q8_0(const uint8_t* block) {
    early_ = late_ = half_at(block);
    low_ = block + 2;
    zero_ = 128;
  }

  // A scale, any offset, any word of fifth bits, and 16 bytes whose low nibbles come first.
  ISOBIT_HOST_DEVICE void read_small(const uint8_t* start, int64_t index, bool offset, bool five) {
    const int before_codes = (offset ? 4 : 2) + (five ? 4 : 0);
    const uint8_t* block = start + index * (before_codes + 16);
    early_ = late_ = half_at(block);
    if (offset) offset_ = half_at(block + 2);
    zero_ = offset ? 0 : 16;
    low_ = block + before_codes;
    if (five) fifth_bits_ = load_unaligned<uint32_t>(low_ - 4, 0);
    in_halves_ = true;
  }

  // Two f16 factors, then 12 bytes with six bits of scale and of offset for each run. The last four
  // runs have their top two bits in the bytes of the first four. Q5_K's fifth bits follow.
  ISOBIT_HOST_DEVICE void read_q4_k(const uint8_t* block, int run, bool five) {
    const uint8_t* six = block + 4 + run % 4;
    const int scale = run < 4 ? six[0] & 63 : (six[8] & 15) | six[0] >> 6 << 4;
    const int offset = run < 4 ? six[4] & 63 : six[8] >> 4 | six[4] >> 6 << 4;
    early_ = late_ = half_at(block) * static_cast<float>(scale);
    offset_ = -(half_at(block + 2) * static_cast<float>(offset));
    low_ = block + (five ? 48 : 16) + run / 2 * kValues;
    low_shift_ = run % 2 * 4;
    high_ = five ? block + 16 : low_;
    high_shift_ = run;
    high_mask_ = five ? 0x01010101 : 0;
  }

  // 128 bytes of low nibbles, 64 of top bits, 16 signed scales, and their f16 factor.
  ISOBIT_HOST_DEVICE void read_q6_k(const uint8_t* block, int run) {
    const float factor = half_at(block + 208);
    const auto* scales = reinterpret_cast<const int8_t*>(block + 192 + 2 * run);
    early_ = factor * static_cast<float>(scales[0]);
    late_ = factor * static_cast<float>(scales[1]);
    zero_ = 32;
    low_ = block + (run / 4 * 2 + run % 2) * kValues;
    low_shift_ = run % 4 / 2 * 4;
    high_ = block + 128 + run / 4 * kValues;
    high_shift_ = run % 4 * 2;
    high_mask_ = 0x03030303;
  }

  const uint8_t* low_ = nullptr;
  const uint8_t* high_ = nullptr;
  int low_shift_ = 0;
  int high_shift_ = 0;
  uint32_t high_mask_ = 0;
  uint32_t fifth_bits_ = 0;
  bool in_halves_ = false;
  int zero_ = 0;
  float early_ = 0;
  float late_ = 0;
  float offset_ = -0.0F;
};

}  // namespace isobit::ggml
