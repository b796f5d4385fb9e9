// Reads the codes, zero points and scales of a tile of kRows x kColumns, at most 8 x 8.
//
// Constructors load and the other functions decode, so all of a tile's loads are in flight at once.
// The width of a code is a run-time value: a shift costs the same either way.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "formats/gptq_weight.h"
#include "platform/memory.h"
#include "platform/prefetch.h"

namespace isobit::gptq {
inline namespace ISOBIT_TARGET {

// A weight whose tensors are aligned and whose extents fit in 32 bits.
struct AlignedWeight {
  const uint32_t* qweight;
  const uint32_t* qzeros;
  const void* scales;
  const uint32_t* g_idx;
  isobit_dtype scale_dtype;
  uint32_t columns;
  uint32_t words_across;
  uint32_t groups;
  uint32_t group_size;
  uint32_t bits;
  uint32_t mask;
  uint32_t zero_word_addend;
  uint32_t zero_field_ones;  // The lowest bit of each of four fields for V1, else 0.
  uint32_t zero_field_tops;  // Likewise the highest.
};

template <int kCount>
struct alignas(kCount < 4 ? 4 * kCount : 16) Words {
  uint32_t word[kCount];
};

template <int kCount, class T>
ISOBIT_DEVICE Words<kCount> load_words(const T* array, uint32_t row, uint32_t width,
                                       uint32_t column) {
  return platform::load_aligned<Words<kCount>>(array + column + uint64_t{row} * width);
}

// Where fields [first, first + kCount) of a bit stream lie: in one word or two.
template <int kCount>
struct Span {
  ISOBIT_DEVICE Span(uint32_t first, uint32_t bits)
      : word(first * bits / 32), shift(first * bits % 32), two_words(shift + kCount * bits > 32) {}

  // The four fields that include number i, from bit 0 up.
  [[nodiscard]] ISOBIT_DEVICE uint32_t quad(uint32_t low, uint32_t high, int i,
                                            uint32_t bits) const {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (shift + i / 4 * 4 * bits));
  }

  uint32_t word;
  uint32_t shift;
  bool two_words;
};

// GPTQ's packing: codes run down K, and zero points across N.
template <int kRows, int kColumns>
struct GptqPacking {
  class Codes {
   public:
    ISOBIT_DEVICE static void prefetch(const AlignedWeight& weight, uint32_t row, uint32_t column) {
      const Span<kRows> span(row, weight.bits);
      const uint32_t* words = weight.qweight + column + uint64_t{span.word} * weight.columns;
      platform::prefetch(words);
      if (span.two_words) platform::prefetch(words + weight.columns);
    }

    ISOBIT_DEVICE Codes(const AlignedWeight& weight, uint32_t row, uint32_t column)
        : span_(row, weight.bits),
          low_(load_words<kColumns>(weight.qweight, span_.word, weight.columns, column)) {
      if (span_.two_words) {
        high_ = load_words<kColumns>(weight.qweight, span_.word + 1, weight.columns, column);
      }
    }

    [[nodiscard]] ISOBIT_DEVICE uint32_t at(const AlignedWeight& weight, int r, int c) const {
      const uint32_t quad = span_.quad(low_.word[c], high_.word[c], r, weight.bits);
      return quad >> (r % 4 * weight.bits) & weight.mask;
    }

   private:
    Span<kRows> span_;
    Words<kColumns> low_;
    Words<kColumns> high_{};
  };

  class Zeros {
   public:
    Zeros() = default;
    ISOBIT_DEVICE Zeros(const AlignedWeight& weight, uint32_t group, uint32_t column) {
      const Span<kColumns> span(column, weight.bits);
      const uint32_t* words = weight.qzeros + span.word + uint64_t{group} * weight.words_across;
      low_ = words[0];
      if (span.two_words) high_ = words[1];
    }

    [[nodiscard]] ISOBIT_DEVICE uint32_t at(const AlignedWeight& weight, uint32_t column,
                                            int c) const {
      const uint32_t stored = Span<kColumns>(column, weight.bits)
                                  .quad(low_ + weight.zero_word_addend,
                                        high_ + weight.zero_word_addend, c, weight.bits);
      // Adds 1 to four fields at once. With its top bit set aside, none can carry into the next.
      const uint32_t tops = weight.zero_field_tops;
      const uint32_t quad = ((stored & ~tops) + weight.zero_field_ones) ^ (stored & tops);
      return quad >> (c % 4 * weight.bits) & weight.mask;
    }

   private:
    uint32_t low_ = 0;
    uint32_t high_ = 0;
  };
};

// AWQ's packing: both run across N, interleaved.
template <int kRows, int kColumns>
struct AwqPacking {
  ISOBIT_DEVICE static uint32_t nibble(uint32_t word, uint32_t column, int c) {
    // Columns 4 to 7 lie two nibbles above columns 0 to 3.
    if constexpr (kColumns == 4) word >>= 2 * (column & 4);
    return word >> (4 * awq_nibble(c)) & 15;
  }

  class Codes {
   public:
    // Neighbouring tiles share lines of the cache, so each asks for one of its rows.
    ISOBIT_DEVICE static void prefetch(const AlignedWeight& weight, uint32_t row, uint32_t column) {
      platform::prefetch(weight.qweight + column / 8 +
                         uint64_t{row + column / kColumns % kRows} * weight.words_across);
    }

    ISOBIT_DEVICE Codes(const AlignedWeight& weight, uint32_t row, uint32_t column)
        : column_(column) {
      ISOBIT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        words_[r] = load_words<1>(weight.qweight, row + r, weight.words_across, column / 8).word[0];
      }
    }

    [[nodiscard]] ISOBIT_DEVICE uint32_t at(const AlignedWeight& /*weight*/, int r, int c) const {
      return nibble(words_[r], column_, c);
    }

   private:
    uint32_t column_;
    uint32_t words_[kRows];
  };

  class Zeros {
   public:
    ISOBIT_DEVICE Zeros(const AlignedWeight& weight, uint32_t group, uint32_t column)
        : word_(load_words<1>(weight.qzeros, group, weight.words_across, column / 8).word[0]) {}

    [[nodiscard]] ISOBIT_DEVICE uint32_t at(const AlignedWeight& /*weight*/, uint32_t column,
                                            int c) const {
      return nibble(word_, column, c);
    }

   private:
    uint32_t word_;
  };
};

// One group's scales, as stored.
template <class Format, int kColumns>
class Scales {
  using Bits = typename Format::Bits;
  static constexpr int kPerWord = 4 / sizeof(Bits);

 public:
  Scales() = default;
  ISOBIT_DEVICE Scales(const AlignedWeight& weight, uint32_t group, uint32_t column)
      : words_(load_words<kColumns / kPerWord>(static_cast<const Bits*>(weight.scales), group,
                                               weight.columns, column)) {}

  [[nodiscard]] ISOBIT_DEVICE float at(int c) const {
    const uint32_t word = words_.word[c / kPerWord];
    return device::widen<Format>(static_cast<Bits>(word >> (c % kPerWord * 16)));
  }

 private:
  Words<kColumns / kPerWord> words_;
};

// 2^23 + n has n in its low bits, so an OR converts a field and one subtraction gives code - zero
// exactly. Conversion instructions are several times slower.
inline constexpr uint32_t kIntegerBias = 0x4b000000;

ISOBIT_DEVICE float difference(uint32_t code, uint32_t zero, uint32_t code_bias = kIntegerBias) {
  return numerics::float_of(code | code_bias) - numerics::float_of(zero | kIntegerBias);
}

// A tile whose rows are all in one group.
template <template <int, int> class Packing>
struct SequentialTiles {
  template <int kRows, int kColumns>
  class Tile {
   public:
    using Codes = typename Packing<kRows, kColumns>::Codes;

    ISOBIT_DEVICE Tile(const AlignedWeight& weight, uint32_t row, uint32_t column)
        : column_(column),
          codes_(weight, row, column),
          zeros_(weight, row / weight.group_size, column) {
      const uint32_t group = row / weight.group_size;
      if (weight.scale_dtype == ISOBIT_F16) {
        widen(Scales<numerics::F16, kColumns>(weight, group, column));
      } else if (weight.scale_dtype == ISOBIT_BF16) {
        widen(Scales<numerics::BF16, kColumns>(weight, group, column));
      } else {
        widen(Scales<numerics::F32, kColumns>(weight, group, column));
      }
    }

    [[nodiscard]] ISOBIT_DEVICE float at(const AlignedWeight& weight, int r, int c) const {
      return scales_[c] * difference(codes_.at(weight, r, c), zeros_.at(weight, column_, c));
    }

   private:
    template <class Stored>
    ISOBIT_DEVICE void widen(const Stored& stored) {
      ISOBIT_UNROLL
      for (int c = 0; c < kColumns; ++c) scales_[c] = stored.at(c);
    }

    uint32_t column_;
    Codes codes_;
    typename Packing<kRows, kColumns>::Zeros zeros_;
    float scales_[kColumns];
  };
};

// A tile in which each row has its own group. Scales and zero points are read again for every row,
// from the caches.
template <class ScaleFormat>
struct IndexedTiles {
  template <int kRows, int kColumns>
  class Tile {
    using Packing = GptqPacking<kRows, kColumns>;

   public:
    using Codes = typename Packing::Codes;

    ISOBIT_DEVICE Tile(const AlignedWeight& weight, uint32_t row, uint32_t column)
        : column_(column), codes_(weight, row, column) {
      const Words<kRows> groups = groups_of(weight, row);
      ISOBIT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        // A row with no group reads the first one, and its bias makes every value a NaN.
        const bool valid = groups.word[r] < weight.groups;
        const uint32_t group = valid ? groups.word[r] : 0;
        biases_[r] = valid ? kIntegerBias : numerics::F32::kNaN;
        zeros_[r] = {weight, group, column};
        scales_[r] = {weight, group, column};
      }
    }

    [[nodiscard]] ISOBIT_DEVICE float at(const AlignedWeight& weight, int r, int c) const {
      return scales_[r].at(c) *
             difference(codes_.at(weight, r, c), zeros_[r].at(weight, column_, c), biases_[r]);
    }

   private:
    ISOBIT_DEVICE static Words<kRows> groups_of(const AlignedWeight& weight, uint32_t row) {
      if (weight.g_idx != nullptr) return load_words<kRows>(weight.g_idx, 0, 0, row);
      Words<kRows> groups;
      ISOBIT_UNROLL
      for (int r = 0; r < kRows; ++r) groups.word[r] = (row + r) / weight.group_size;
      return groups;
    }

    uint32_t column_;
    Codes codes_;
    typename Packing::Zeros zeros_[kRows];
    Scales<ScaleFormat, kColumns> scales_[kRows];
    uint32_t biases_[kRows];
  };
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::gptq
