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
  // The addresses are those of code_offset and scale_offset in a record.
  ISOBIT_DEVICE Decoder(const uint8_t* codes, const uint8_t* block, bool odd_output) {
    ISOBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      codes_[v] = platform::load_aligned<platform::Vector>(codes + code_offset(0, 0, v));
    }
    const auto scales = platform::load_words<scale_bytes(kCoding) / 4>(block);
    const uint32_t twice = odd_output ? 0x3232 : 0x1010;
    multiplier_ = platform::permute_bytes(scales.word[0], 0, twice);
    if constexpr (kCoding == Coding::kZeroPoint) {
      zero_ = platform::permute_bytes(scales.word[1], 0, twice);
    }
  }

  // A small integer's bits are those of the f16 with that place on the grid.
  template <class Table>
  [[nodiscard]] ISOBIT_DEVICE uint32_t values(int pair, const Table& table) const {
    using platform::multiply_halves;
    using platform::subtract_halves;
    const int index = pair / kPairsInWord;
    const int field = pair % kPairsInWord;
    const uint32_t word = codes_[index / 4].word[index % 4];
    if constexpr (kCoding == Coding::kZeroPoint) {
      // High nibbles stay in place, which saves a shift. Where a sixteenth of the multiplier is not
      // exact, every value is zero either way.
      const int shift = field % 2 * 4;
      return multiply_halves(
          subtract_halves(word >> (field / 2 * 8) & 0x000f000fU << shift, zero_ << shift),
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
  static constexpr int kVectors = code_bits(kCoding) / 4;
  static constexpr int kPairsInWord = 16 / code_bits(kCoding);

  platform::Vector codes_[kVectors];
  uint32_t multiplier_;
  uint32_t zero_ = 0;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
