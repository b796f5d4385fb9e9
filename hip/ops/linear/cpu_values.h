// Takes words of codes to whole numbers on the CPU. Each lane has a quarter of some output.
#include <algorithm>

#include "cpu/vector.h"
#include "ops/linear/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

// numerics::grid_integer of each half of a word.
ISOBIT_STEP Words load_whole_pairs(const void* address) {
  const auto bits = load(kRegisterOf<uint16_t>, address);
  const auto low = hn::And(bits, repeat<uint16_t>(0x7fff));
  const auto magnitude = hn::BitCast(kRegisterOf<int16_t>,
                                     hn::Add(low, hn::SaturatedSub(low, repeat<uint16_t>(2048))));
  const auto negative = hn::Lt(hn::BitCast(kRegisterOf<int16_t>, bits), repeat<int16_t>(0));
  return hn::BitCast(kLanesOf<uint32_t>, hn::IfThenElse(negative, hn::Neg(magnitude), magnitude));
}

// A header's entries as whole numbers.
struct WholeTable {
  float entries[16];
  float peak = 0;

  explicit WholeTable(const uint8_t* packed) {
    for (int code = 0; code < 16; ++code) {
      entries[code] = numerics::F16::widen(load_unaligned<uint16_t>(packed, code)) * 0x1p24F;
      peak = std::max(peak, __builtin_fabsf(entries[code]));
    }
  }
};

// The scales of each lane's block.
struct Block {
  Floats multiplier;
  Floats second;  // The zero, the offset or the second half's multiplier.
  bool is_fine;   // Whether every code's value is under 2048, where the grid has every integer.
};

// From the two f16 values that a record has for a block, if it has a second.
template <Coding kCoding>
ISOBIT_STEP Block make_block(Floats multiplier, Floats second, const WholeTable& table) {
  constexpr float kTopCode = (1 << code_bits(kCoding)) - 1;
  const auto fits = [](Floats value) HWY_ATTR { return hn::Lt(hn::Abs(value), repeat(2048.0F)); };
  const auto block = [&](auto fine) HWY_ATTR {
    return Block{multiplier, second, hn::AllTrue(kLanesOf<float>, fine)};
  };
  if constexpr (kCoding == Coding::kZeroPoint) {
    second = hn::Mul(second, repeat(0x1p24F));
    return block(hn::And(fits(hn::Mul(multiplier, second)),
                         fits(hn::Mul(multiplier, hn::Sub(repeat(kTopCode), second)))));
  } else if constexpr (has_offset(kCoding)) {
    second = hn::Mul(second, repeat(0x1p24F));
    return block(hn::And(fits(second), fits(hn::MulAdd(multiplier, repeat(kTopCode), second))));
  } else {
    const Floats peak = repeat(kCoding == Coding::kTable    ? table.peak
                               : kCoding == Coding::kFloat8 ? 448 * 0x1p9F
                                                            : float{fixed_zero(kCoding)});
    const auto fine = fits(hn::Mul(multiplier, peak));
    return block(kCoding == Coding::kInt6 ? hn::And(fine, fits(hn::Mul(second, peak))) : fine);
  }
}

// Of a quarter, with the extra ones.
constexpr int code_words(Coding coding) { return ceil_div(kPairs, pairs_in_word(coding)); }

// code_word, for the extra words. word(i) gives a reference.
template <Coding kCoding, class Word>
HWY_INLINE void add_extra_words(const Word& word) {
  constexpr Gaps kGaps = gaps_of(kCoding);
  constexpr int kExtra = code_words(kCoding) - code_bits(kCoding);
  ISOBIT_UNROLL(2)
  for (int extra = 0; extra < kExtra; ++extra) {
    Words joined = repeat(0U);
    ISOBIT_UNROLL(5)
    for (int i = 0; i < kGaps.words; ++i) {
      joined = hn::OrAnd(joined, hn::ShiftRightSame(word(extra * kGaps.words + i), kGaps.rise(i)),
                         repeat(kGaps.part(i)));
    }
    word(code_bits(kCoding) + extra) = joined;
  }
}

// Of a word's code i.
template <Coding kCoding>
ISOBIT_STEP Floats entry_of(Words word, int i, const Block& block, const WholeTable& table) {
  const int shift = code_shift(kCoding, i);
  if constexpr (kCoding == Coding::kTable) {
    // AVX-512's permute looks at four bits alone.
    const Words low = hn::ShiftRightSame(word, shift);
    const Words code = HWY_TARGET == HWY_AVX3 ? low : hn::And(low, repeat(15U));
    return look_up<16>(table.entries, hn::BitCast(kLanesOf<int32_t>, code));
  } else if constexpr (kCoding == Coding::kFloat8) {
    // A subnormal code is first read as 4 + code / 2, since processors are slow on subnormals.
    // A NaN's entry does not matter, as its multiplier is 0.
    const Words top = hn::ShiftLeftSame(word, 24 - shift);
    const Words normal =
        hn::Add(hn::And(hn::ShiftRight<4>(top), repeat(0x7fU << 20)), repeat(129U << 23));
    const Floats subnormal =
        hn::MulAdd(hn::BitCast(kLanesOf<float>, normal), repeat(2.0F), repeat(-8.0F));
    const Words magnitude = hn::Min(normal, hn::BitCast(kLanesOf<uint32_t>, subnormal));
    return hn::BitCast(kLanesOf<float>, hn::OrAnd(magnitude, top, repeat(1U << 31)));
  } else {
    // A code stays in place, in the significand of the power of two that makes its last bit a 1.
    const float base = numerics::power_of_two(23 - shift % 16);
    const Words bits =
        hn::OrAnd(repeat(numerics::bits_of(base)), shift < 16 ? word : hn::ShiftRight<16>(word),
                  repeat(((1U << code_bits(kCoding)) - 1) << shift % 16));
    const Floats zero = kCoding == Coding::kZeroPoint ? hn::Add(block.second, repeat(base))
                                                      : repeat(base + fixed_zero(kCoding));
    return hn::Sub(hn::BitCast(kLanesOf<float>, bits), zero);
  }
}

// The low half of each lane is the value on the grid of code i of a quarter's word `index`. The
// product is exact, and so is its sum with an offset, so it does not matter whether MulAdd is
// fused.
template <Coding kCoding, bool kFine>
ISOBIT_STEP Words whole_value(Words word, int index, int i, const Block& block,
                              const WholeTable& table) {
  const Floats origin = repeat(numerics::kWholeOrigin);
  const Floats entry = entry_of<kCoding>(word, i, block, table);
  const bool late = kCoding == Coding::kInt6 && 2 * index >= code_words(kCoding);
  const Floats multiplier = late ? block.second : block.multiplier;
  if constexpr (kFine) {
    const Floats start = has_offset(kCoding) ? hn::Add(origin, block.second) : origin;
    return hn::BitCast(kLanesOf<uint32_t>, hn::MulAdd(entry, multiplier, start));
  } else {
    const Floats exact = has_offset(kCoding) ? hn::MulAdd(entry, multiplier, block.second)
                                             : hn::Mul(entry, multiplier);
    const Floats even = hn::Sub(hn::Add(exact, hn::Add(origin, origin)), origin);
    const auto fine = hn::Lt(hn::Abs(exact), repeat(2048.0F));
    return hn::BitCast(kLanesOf<uint32_t>, hn::IfThenElse(fine, hn::Add(exact, origin), even));
  }
}

// Calls body(index of the word, pair within it) for the pairs of a quarter.
template <Coding kCoding, class Body>
HWY_INLINE void for_each_pair(const Body& body) {
  constexpr int kInWord = pairs_in_word(kCoding);
  for (int index = 0; index < kPairs / kInWord; ++index) {
    ISOBIT_UNROLL(4)
    for (int pair = 0; pair < kInWord; ++pair) body(index, pair);
  }
  if constexpr (kPairs % kInWord != 0) body(kPairs / kInWord, 0);
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
