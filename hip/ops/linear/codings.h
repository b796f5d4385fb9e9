// The forms in which a packed weight holds its values, and the bits of each form's codes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "platform/qualifiers.h"

namespace isobit::linear {

// How a record gives values on the grid. But for the first, a value is an entry times its block's
// multiplier, plus any offset, in one f16 operation.
enum class Coding : int32_t {
  kDense,      // Slabs; at high precision, then those of the second term.
  kZeroPoint,  // Four bits, less the block's zero.
  kTable,      // Four bits that index the header's entries.
  kInt8,       // Eight bits, less 128.
  kFloat8,     // E4M3.
  kOffset4,    // Four bits, with an offset.
  kOffset5,    // Five bits, with an offset.
  kInt5,       // Five bits, less 16.
  kInt6,       // Six bits, less 32, with a multiplier for each half of a quarter.
};

// The codings that some code must tell apart at run time. Kernels are built for the first five or
// for ggml's four, so that neither set costs the other registers or instructions.
enum class Among { kAll, kCommon, kGgml };

template <Among kAmong = Among::kAll>
ISOBIT_HOST_DEVICE constexpr bool is_ggml(Coding coding) {
  return kAmong == Among::kAll ? coding >= Coding::kOffset4 : kAmong == Among::kGgml;
}
ISOBIT_HOST_DEVICE constexpr Among set_of(Coding coding) {
  return is_ggml(coding) ? Among::kGgml : Among::kCommon;
}

template <Coding kCoding>
using CodingTag = std::integral_constant<Coding, kCoding>;

// Calls body(CodingTag<coding>).
template <Among kAmong = Among::kAll, class Body>
ISOBIT_HOST_DEVICE void with_coding(Coding coding, const Body& body) {
  if constexpr (kAmong == Among::kAll) {
    if (is_ggml(coding)) return with_coding<Among::kGgml>(coding, body);
    with_coding<Among::kCommon>(coding, body);
  } else if constexpr (kAmong == Among::kGgml) {
    if (coding == Coding::kOffset4) return body(CodingTag<Coding::kOffset4>{});
    if (coding == Coding::kOffset5) return body(CodingTag<Coding::kOffset5>{});
    if (coding == Coding::kInt5) return body(CodingTag<Coding::kInt5>{});
    body(CodingTag<Coding::kInt6>{});
  } else {
    if (coding == Coding::kDense) return body(CodingTag<Coding::kDense>{});
    if (coding == Coding::kZeroPoint) return body(CodingTag<Coding::kZeroPoint>{});
    if (coding == Coding::kTable) return body(CodingTag<Coding::kTable>{});
    if (coding == Coding::kInt8) return body(CodingTag<Coding::kInt8>{});
    body(CodingTag<Coding::kFloat8>{});
  }
}

// Also the words that a quarter's codes take.
template <Among kAmong = Among::kAll>
ISOBIT_HOST_DEVICE constexpr int code_bits(Coding coding) {
  if (is_ggml<kAmong>(coding))
    return coding == Coding::kOffset4 ? 4 : coding == Coding::kInt6 ? 6 : 5;
  if (coding == Coding::kDense) return 16;
  return coding == Coding::kZeroPoint || coding == Coding::kTable ? 4 : 8;
}

ISOBIT_HOST_DEVICE constexpr bool has_offset(Coding coding) {
  return coding == Coding::kOffset4 || coding == Coding::kOffset5;
}
// The code whose entry is 0, where it is the same in every block.
ISOBIT_HOST_DEVICE constexpr int fixed_zero(Coding coding) {
  const bool centred =
      coding == Coding::kInt5 || coding == Coding::kInt6 || coding == Coding::kInt8;
  return centred ? 1 << (code_bits(coding) - 1) : 0;
}

// A code of six bits has a byte to itself.
ISOBIT_HOST_DEVICE constexpr int field_bits(Coding coding) {
  return coding == Coding::kInt6 ? 8 : code_bits(coding);
}
ISOBIT_HOST_DEVICE constexpr int pairs_in_word(Coding coding) { return 16 / field_bits(coding); }

// Where a word has its code i. But for a table's, a pair's codes lie half a word apart.
ISOBIT_HOST_DEVICE constexpr int code_shift(Coding coding, int i) {
  return coding == Coding::kTable ? 4 * i : i % 2 * 16 + i / 2 * field_bits(coding);
}

// With codes of five or six bits, a quarter's last pairs are in extra words that are not stored.
// Their bits fill the gaps that the other codes leave in several stored words, lowest first.
struct Gaps {
  int words;  // That hold one extra word.
  int bits;
  int shift;
  uint32_t mask;  // Of the bits of an extra word that the first of them holds.

  // Of the stored word that is `index`th for its extra word: how far the bits move up, and which.
  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr int rise(int index) const {
    return shift - index * bits;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr uint32_t part(int index) const {
    return mask << (index * bits);
  }
};

ISOBIT_HOST_DEVICE constexpr bool has_gaps(Coding coding) { return code_bits(coding) % 4 != 0; }
ISOBIT_HOST_DEVICE constexpr Gaps gaps_of(Coding coding) {
  return coding == Coding::kInt6 ? Gaps{3, 2, 6, 0x03030303} : Gaps{5, 1, 15, 0x00010001};
}

// Word `index` of a quarter's codes, from stored(i), which gives the words that are stored.
template <class Stored>
ISOBIT_HOST_DEVICE uint32_t code_word(Coding coding, int index, const Stored& stored) {
  const int extra = index - code_bits(coding);
  if (extra < 0) return stored(index);
  const Gaps gaps = gaps_of(coding);
  uint32_t word = 0;
  for (int i = 0; i < gaps.words; ++i) {
    word |= stored(extra * gaps.words + i) >> gaps.rise(i) & gaps.part(i);
  }
  return word;
}

}  // namespace isobit::linear
