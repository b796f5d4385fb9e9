// Turns a record into a lane's values on the grid: one quarter of one output.
#pragma once

#include <cstdint>

#include "ops/linear/layout.h"
#include "platform/bytes.h"
#include "platform/half_pairs.h"
#include "platform/memory.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

// The two entries for each byte of codes, repeated so that lanes use different banks. With rows of
// 64 words, one permute of bytes makes an address.
template <int kCopies, int kRowWords = kCopies>
struct PairTable {
  uint32_t word[256][kRowWords];

  ISOBIT_DEVICE void fill(const uint8_t* packed, int thread, int threads) {
    const uint16_t* entries = reinterpret_cast<const Header*>(packed)->entries;
    constexpr int kVectors = kCopies / 4;
    for (int i = thread; i < 256 * kVectors; i += threads) {
      const int byte = i / kVectors;
      const uint32_t pair = entries[byte % 16] | uint32_t{entries[byte / 16]} << 16;
      platform::store_vector(&word[byte][i % kVectors * 4], {{pair, pair, pair, pair}});
    }
  }

  // For byte `field` of `codes`.
  [[nodiscard]] ISOBIT_DEVICE uint32_t at(uint32_t codes, int field) const {
    const uint32_t copy = threadIdx.x % kCopies;
    if constexpr (kRowWords == 64) {
      const uint32_t offset = platform::permute_bytes(codes, 4 * copy, 0x5504 + 16 * field);
      return platform::load_aligned<uint32_t>(reinterpret_cast<const uint8_t*>(word) + offset);
    } else {
      return word[platform::permute_bytes(codes, 0, 0x4440 + field)][copy];
    }
  }
};

template <Coding kCoding>
class Decoder {
 public:
  // The addresses are those of word_offset and scale_offset in a record.
  ISOBIT_DEVICE Decoder(const uint8_t* codes, const uint8_t* block, bool odd_output) {
    if constexpr (has_gaps(kCoding)) {
      ISOBIT_UNROLL
      for (int i = 0; i < code_bits(kCoding); ++i) {
        codes_[i / 4].word[i % 4] =
            platform::load_aligned<uint32_t>(codes + word_offset(kCoding, 0, 0, i));
      }
    } else {
      ISOBIT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        codes_[v] = platform::load_aligned<platform::Vector>(codes + code_offset(0, 0, v));
      }
    }
    const auto scales = platform::load_words<scale_bytes(kCoding) / 4>(block);
    const uint32_t twice = odd_output ? 0x3232 : 0x1010;
    multiplier_ = platform::permute_bytes(scales.word[0], 0, twice);
    if constexpr (scale_bytes(kCoding) == 8) {
      second_ = platform::permute_bytes(scales.word[1], 0, twice);
    }
  }

  // A small integer's bits are those of the f16 with that place on the grid.
  template <class Table>
  [[nodiscard]] ISOBIT_DEVICE uint32_t values(int pair, const Table& table) const {
    using platform::multiply_halves;
    using platform::subtract_halves;
    const int index = pair / kPairsInWord;
    const int field = pair % kPairsInWord;
    const uint32_t word =
        code_word(kCoding, index, [&](int i) { return codes_[i / 4].word[i % 4]; });
    if constexpr (kCoding == Coding::kInt6) {
      return multiply_halves(subtract_halves(word >> (8 * field) & 0x003f003f, 0x00200020),
                             pair < kPairs / 2 ? multiplier_ : second_);
    } else if constexpr (is_ggml(kCoding)) {
      // Every other field stays in place, as for zero points below.
      constexpr int kBits = code_bits(kCoding);
      constexpr uint32_t kBoth = 0x00010001;
      const int shift = field % 2 * kBits;
      const uint32_t codes = word >> (field / 2 * 2 * kBits) & ((1U << kBits) - 1) * kBoth << shift;
      const uint32_t multiplier =
          shift == 0 ? multiplier_ : multiply_halves(multiplier_, (15U - kBits) * kBoth << 10);
      if constexpr (has_offset(kCoding)) {
        return platform::multiply_add_halves(codes, multiplier, second_);
      } else {
        return multiply_halves(subtract_halves(codes, fixed_zero(kCoding) * kBoth << shift),
                               multiplier);
      }
    } else if constexpr (kCoding == Coding::kZeroPoint) {
      // High nibbles stay in place, which saves a shift. Where a sixteenth of the multiplier is not
      // exact, every value is zero either way.
      const int shift = field % 2 * 4;
      return multiply_halves(
          subtract_halves(word >> (field / 2 * 8) & 0x000f000fU << shift, second_ << shift),
          shift == 0 ? multiplier_ : multiply_halves(multiplier_, 0x2c002c00));
    } else if constexpr (kCoding == Coding::kTable) {
      return multiply_halves(table.at(word, field), multiplier_);
    } else if constexpr (kCoding == Coding::kInt8) {
      return multiply_halves(subtract_halves(word >> (8 * field) & 0x00ff00ff, 0x00800080),
                             multiplier_);
    } else {
      // In an f16's fields, E4M3's make 2^-8 times its value. An entry is 2^-15 times it.
      const uint32_t high = field == 0 ? word << 8 : word;
      const uint32_t entries =
          multiply_halves((high & 0x80008000) | (high >> 1 & 0x3f803f80), 0x20002000);
      return multiply_halves(entries, multiplier_);
    }
  }

 private:
  static constexpr int kVectors = ceil_div(code_bits(kCoding), 4);
  static constexpr int kPairsInWord = pairs_in_word(kCoding);

  platform::Vector codes_[kVectors];
  uint32_t multiplier_;
  uint32_t second_ = 0;  // The zero, the offset or the second multiplier.
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
