// Vector code: decodes a row, with a column in each lane. Zero points and scales are decoded again
// for every row, which costs less than the stores do and makes act-order free.
#include <algorithm>
#include <array>

#include "cpu/vector.h"
#include "formats/gptq_weight.h"
#include "ops/gptq/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::gptq::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Fields that run across a row: zero points, or AWQ's codes. `at` gives those of kLanes columns
// from column k of a unit, each with other bits still above it.
template <int kBits, bool kAwq>
struct FieldsAcross {
  static HWY_INLINE Words at(const char* unit, int k, Words word_addend) {
    if constexpr (kBits == 8) {
      const hn::Repartition<uint32_t, hn::Rebind<uint8_t, hn::DFromV<Words>>> few_words;
      const auto words =
          hn::Add(load(few_words, unit + k), hn::Set(few_words, hn::GetLane(word_addend)));
      return hn::PromoteTo(kLanesOf<uint32_t>, hn::BitCast(kLanesOf<uint8_t>, words));
    } else {
      Words words = repeat(word_of(unit, k));
      if constexpr (kLanes > 8) {
        words = hn::ConcatUpperLower(kLanesOf<uint32_t>, repeat(word_of(unit, 8)), words);
      }
      if constexpr (kBits != 3 && !kAwq) words = hn::Add(words, word_addend);
      return hn::Shr(words, load(kLanesOf<uint32_t>, kShifts.data() + k));
    }
  }

 private:
  // The word that holds the field of column k, and of the eight columns round it.
  static HWY_INLINE uint32_t word_of(const char* unit, int k) {
    if constexpr (kBits == 3) return load_unaligned<uint32_t>(unit + k / 8 * 2, 0);
    return load_unaligned<uint32_t>(unit, k * kBits / 32);
  }

  static constexpr auto kShifts = [] {
    std::array<uint32_t, kUnitColumns> shifts{};
    for (int k = 0; k < kUnitColumns; ++k) {
      shifts[k] = kAwq ? 4 * awq_nibble(k) : kBits == 3 ? 3 * k - k / 8 * 16 : k * kBits % 32;
    }
    return shifts;
  }();
};

template <int kBits, bool kAwq, class Scale, class Out>
void decode_row(const Row& given, int64_t units, char* out) {
  using Across = FieldsAcross<kBits, kAwq>;
  constexpr int64_t kFieldBytes = kUnitColumns * kBits / 8;
  constexpr int64_t kCodeBytes = kAwq ? kFieldBytes : kUnitColumns * 4;
  constexpr int64_t kScaleSize = sizeof(typename Scale::Bits);
  constexpr int64_t kOutSize = sizeof(typename Out::Bits);
  const Row row = given;  // The compiler can see that no store changes a copy.
  const Words mask = repeat((1U << kBits) - 1);
  const Words word_addend = repeat(row.word_addend);
  const Words field_addend = repeat(row.field_addend);
  const Words down = repeat(row.first_bit);
  const Words up = repeat(std::min(32 - row.first_bit, 31U));
  for (int64_t unit = 0; unit < units; ++unit, out += kUnitColumns * kOutSize) {
    const char* words = row.codes + unit * kCodeBytes;
    prefetch(out, row.to_next_out);
    prefetch(words, row.to_next_codes);
    ISOBIT_UNROLL(4)
    for (int k = 0; k < kUnitColumns; k += kLanes) {
      Words zeros = Across::at(row.zeros + unit * kFieldBytes, k, word_addend);
      Words codes;
      if constexpr (kAwq) {
        codes = Across::at(words, k, word_addend);
      } else {
        zeros = hn::Add(zeros, field_addend);
        codes = hn::Shr(load(kLanesOf<uint32_t>, words + 4 * k), down);
      }
      if constexpr (kBits == 3) {
        const char* more = row.more_codes + unit * kCodeBytes;
        codes = hn::Or(codes, hn::Shl(load(kLanesOf<uint32_t>, more + 4 * k), up));
      }
      const Ints difference =
          hn::BitCast(kLanesOf<int32_t>, hn::Sub(hn::And(codes, mask), hn::And(zeros, mask)));
      const Floats scales =
          load_widened<Scale>(row.scales + (unit * kUnitColumns + k) * kScaleSize);
      store(out + k * kOutSize,
            round_to<Out>(hn::Mul(scales, hn::ConvertTo(kLanesOf<float>, difference))));
    }
  }
}

template <class Scale, class Out>
RowDecoder row_decoder(const Weight& weight) {
  if (weight.format == ISOBIT_GPTQ_AWQ) return decode_row<4, true, Scale, Out>;
  if (weight.bits == 2) return decode_row<2, false, Scale, Out>;
  if (weight.bits == 3) return decode_row<3, false, Scale, Out>;
  if (weight.bits == 4) return decode_row<4, false, Scale, Out>;
  return decode_row<8, false, Scale, Out>;
}

}  // namespace isobit::gptq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
