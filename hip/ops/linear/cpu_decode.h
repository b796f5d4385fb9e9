// Turns a record into 16-bit integers on the CPU, with a row of the tile in each lane.
#include <algorithm>

#include "cpu/vector.h"
#include "ops/linear/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

// One term of a record, a pair of integers to a word.
struct alignas(64) WholeRecord {
  uint32_t word[kPairs][kQuarters][kTileOutputs];
};

// How far decoding looks ahead of itself in a packed weight.
inline constexpr int kBytesAhead = 4096;
inline constexpr int kCacheLine = 64;

HWY_INLINE void prefetch_lines(const void* base, int first_byte, int bytes) {
  for (int i = 0; i < bytes; i += kCacheLine) prefetch(base, first_byte + i);
}

// numerics::grid_integer of each half of a word.
ISOBIT_STEP Words load_whole_pairs(const void* address) {
  const auto bits = load(kRegisterOf<uint16_t>, address);
  const auto low = hn::And(bits, repeat<uint16_t>(0x7fff));
  const auto magnitude = hn::BitCast(kRegisterOf<int16_t>,
                                     hn::Add(low, hn::SaturatedSub(low, repeat<uint16_t>(2048))));
  const auto negative = hn::Lt(hn::BitCast(kRegisterOf<int16_t>, bits), repeat<int16_t>(0));
  return hn::BitCast(kLanesOf<uint32_t>, hn::IfThenElse(negative, hn::Neg(magnitude), magnitude));
}

// Takes kLanes runs of four words. Lane r of words[k] becomes word k of run r.
ISOBIT_STEP void split_runs(Words (&words)[4]) {
  ISOBIT_UNROLL(2)
  for (int pass = 0; pass < 2; ++pass) {
    const auto [a, b, c, d] = words;
    words[0] = hn::ConcatEven(kLanesOf<uint32_t>, b, a);
    words[1] = hn::ConcatEven(kLanesOf<uint32_t>, d, c);
    words[2] = hn::ConcatOdd(kLanesOf<uint32_t>, b, a);
    words[3] = hn::ConcatOdd(kLanesOf<uint32_t>, d, c);
  }
}

inline void decode_dense(const uint8_t* record, WholeRecord& whole) {
  constexpr int kStepBytes = 4 * sizeof(Words);
  const auto* slabs = reinterpret_cast<const Slab*>(record);
  for (unsigned first = 0; first < kTileOutputs; first += kLanes) {
    for (int pair = 0; pair < kPairs; ++pair, record += kStepBytes) {
      prefetch_lines(record, kBytesAhead, kStepBytes);
      Words words[kQuarters];
      ISOBIT_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        const unsigned row = first + i * kLanes / 4;
        words[i] = load_whole_pairs(slabs[row / kSlabRows].word[pair][row % kSlabRows]);
      }
      split_runs(words);
      ISOBIT_UNROLL(4)
      for (int q = 0; q < kQuarters; ++q) store(&whole.word[pair][q][first], words[q]);
    }
  }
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

// A block's scales, for kLanes rows.
struct Block {
  Floats multiplier;
  Floats zero;
  bool is_fine;  // Whether every code's value is under 2048, where the grid has every integer.
};

template <Coding kCoding>
ISOBIT_STEP Block load_block(const uint8_t* record, int block_shift, int first_row, int quarter,
                             const WholeTable& table) {
  const Ints outputs = load(kLanesOf<int32_t>, &kOutputOfRow[first_row]);
  const Ints index =
      hn::ShiftLeftSame(hn::ShiftRight<1>(outputs), 2 - block_shift + scale_bytes(kCoding) / 8);
  const auto* scales =
      reinterpret_cast<const int32_t*>(record + scale_offset(kCoding, 0, quarter, block_shift));
  const auto own_half = [&](int word) HWY_ATTR {
    const Ints both = hn::GatherIndex(kLanesOf<int32_t>, scales + word, index);
    const auto odd = hn::TestBit(outputs, repeat(1));
    return hn::And(hn::IfThenElse(odd, hn::ShiftRight<16>(both), both), repeat(0xffff));
  };
  uint16_t halves[kLanes];
  store(halves, hn::DemoteTo(kLanesOf<uint16_t>, own_half(0)));
  const Floats multiplier = load_widened<numerics::F16>(halves);
  Floats zero = repeat(128.0F);
  Floats peak = repeat(kCoding == Coding::kTable  ? table.peak
                       : kCoding == Coding::kInt8 ? 128
                                                  : 448 * 0x1p9F);
  if constexpr (kCoding == Coding::kZeroPoint) {
    const Ints code = own_half(1);
    zero = hn::ConvertTo(kLanesOf<float>, code);
    peak = hn::ConvertTo(kLanesOf<float>, hn::Max(code, hn::Sub(repeat(15), code)));
  }
  const auto fine = hn::Lt(hn::Abs(hn::Mul(multiplier, peak)), repeat(2048.0F));
  return {multiplier, zero, hn::AllTrue(kLanesOf<float>, fine)};
}

// Of a word's code i.
template <Coding kCoding>
ISOBIT_STEP Floats entry_of(Words word, int i, const Block& block, const WholeTable& table) {
  const int shift = code_shift(kCoding, i);
  if constexpr (kCoding == Coding::kTable) {
    const Words code = hn::And(hn::ShiftRightSame(word, shift), repeat(15U));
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
    return hn::Sub(hn::BitCast(kLanesOf<float>, bits), hn::Add(block.zero, repeat(base)));
  }
}

// The low half of each lane is whole(entry * multiplier). The product is exact, so it does not
// matter whether MulAdd is fused.
template <bool kFine>
ISOBIT_STEP Words whole_product(Floats entry, Floats multiplier) {
  const Floats origin = repeat(numerics::kWholeOrigin);
  Floats whole = hn::MulAdd(entry, multiplier, origin);
  if constexpr (!kFine) {
    const Floats even = hn::Sub(hn::MulAdd(entry, multiplier, hn::Add(origin, origin)), origin);
    const auto fine = hn::Lt(hn::Abs(hn::Mul(entry, multiplier)), repeat(2048.0F));
    whole = hn::IfThenElse(fine, whole, even);
  }
  return hn::BitCast(kLanesOf<uint32_t>, whole);
}

template <Coding kCoding>
using CodeWords = Words[code_bits(kCoding)][kQuarters];

template <Coding kCoding, bool kFine>
HWY_INLINE void decode_quarter(const CodeWords<kCoding>& codes, int first_row, int quarter,
                               const Block& block, const WholeTable table, WholeRecord& whole) {
  constexpr int kPairsInWord = 16 / code_bits(kCoding);
  for (int index = 0; index < code_bits(kCoding); ++index) {
    const Words word = codes[index][quarter];
    ISOBIT_UNROLL(4)
    for (int pair = 0; pair < kPairsInWord; ++pair) {
      const auto value = [&](int i) HWY_ATTR {
        return whole_product<kFine>(entry_of<kCoding>(word, i, block, table), block.multiplier);
      };
      store(&whole.word[index * kPairsInWord + pair][quarter][first_row],
            hn::OrAnd(hn::ShiftLeft<16>(value(2 * pair + 1)), value(2 * pair), repeat(0xffffU)));
    }
  }
}

// Transposes 16 bytes of each quarter of kLanes rows, into [word][quarter].
HWY_NOINLINE inline void load_codes(const uint8_t* bytes, Words (*codes)[kQuarters]) {
  Words parts[4][4];
  ISOBIT_UNROLL(4)
  for (int part = 0; part < 4; ++part) {
    ISOBIT_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      parts[part][i] = load(kLanesOf<uint32_t>, bytes + (4 * part + i) * sizeof(Words));
    }
    split_runs(parts[part]);
  }
  ISOBIT_UNROLL(4)
  for (int index = 0; index < 4; ++index) {
    ISOBIT_UNROLL(4)
    for (int part = 0; part < 4; ++part) codes[index][part] = parts[part][index];
    split_runs(codes[index]);
  }
}

template <Coding kCoding>
void decode_codes(const Weight& weight, const uint8_t* record, const WholeTable& table,
                  WholeRecord& whole) {
  const int shift = weight.block_shift;
  const int bytes = weight.record_bytes();
  const int step_bytes = bytes / (kTileOutputs / kLanes * kQuarters);
  int ahead = bytes;
  for (int row = 0; row < kTileOutputs; row += kLanes) {
    CodeWords<kCoding> codes;
    for (int vector = 0; vector < code_bits(kCoding) / 4; ++vector) {
      load_codes(record + code_offset(output_of_row(row), 0, vector), codes + 4 * vector);
    }
    for (int quarter = 0; quarter < kQuarters;) {
      const Block block = load_block<kCoding>(record, shift, row, quarter, table);
      for (const int end = quarter + (1 << shift); quarter < end; ++quarter, ahead += step_bytes) {
        prefetch_lines(record, ahead, step_bytes);
        if (block.is_fine) {
          decode_quarter<kCoding, true>(codes, row, quarter, block, table, whole);
        } else {
          decode_quarter<kCoding, false>(codes, row, quarter, block, table, whole);
        }
      }
    }
  }
}

inline void decode_record(const Weight& weight, const uint8_t* record, const WholeTable& table,
                          WholeRecord& whole) {
  with_coding(weight.coding, [&](auto coding) HWY_ATTR {
    if constexpr (coding == Coding::kDense) {
      decode_dense(record, whole);
    } else {
      decode_codes<coding>(weight, record, table, whole);
    }
  });
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
