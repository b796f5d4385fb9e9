// Turns a record into 16-bit integers on the CPU, with a row of the tile in each lane.
#include "ops/linear/cpu_values.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {

// One term of a record, a pair of integers to a word.
struct alignas(64) WholeRecord {
  uint32_t word[kPairs][kQuarters][kTileOutputs];
  int quarters;  // Those after them are past K, where x is zero, and need not be written.
};

// How far decoding looks ahead of itself in a packed weight.
inline constexpr int kBytesAhead = 4096;
inline constexpr int kCacheLine = 64;

HWY_INLINE void prefetch_lines(const void* base, int first_byte, int bytes) {
  for (int i = 0; i < bytes; i += kCacheLine) prefetch(base, first_byte + i);
}

// Takes kLanes runs of four words. Lane r of words[k] becomes word k of run r.
ISOBIT_STEP void split_runs(Words* words) {
  ISOBIT_UNROLL(2)
  for (int pass = 0; pass < 2; ++pass) {
    const Words a = words[0];
    const Words b = words[1];
    const Words c = words[2];
    const Words d = words[3];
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

// A place is a quarter of a row, and they are numbered row by row.
inline constexpr int kPlacesInRecord = kTileOutputs * kQuarters;

// A record's two f16 values for each block, by place.
struct alignas(64) WideScales {
  float of[2][kPlacesInRecord];
};

template <int kHalves>
HWY_NOINLINE void widen_scales(const uint8_t* scales, int block_shift, WideScales& wide) {
  constexpr int kEntries = kPlacesInRecord / 2;
  uint16_t repeated[kEntries][kHalves];
  if (block_shift != 0) {
    for (int i = 0; i < kEntries; ++i) {
      std::memcpy(repeated[i], scales + (i >> block_shift) * sizeof repeated[0],
                  sizeof repeated[0]);
    }
    scales = reinterpret_cast<const uint8_t*>(repeated);
  }
  for (int entry = 0; entry < kEntries; entry += kLanes) {
    float values[kHalves * kLanes];
    ISOBIT_UNROLL(4)
    for (int i = 0; i < kHalves * kLanes; i += kLanes) {
      store(values + i, load_widened<numerics::F16>(scales + 2 * (entry * kHalves + i)));
    }
    Floats columns[kHalves];
    load_columns(values, columns);
    // An odd output's row is 8 after its neighbour's.
    const int place = entry + (entry & -32);
    ISOBIT_UNROLL(4)
    for (int i = 0; i < kHalves; ++i) store(&wide.of[i / 2][place + i % 2 * 32], columns[i]);
  }
}

template <Coding kCoding>
using CodeWords = Words[code_words(kCoding)][kQuarters];

template <Coding kCoding, bool kFine>
HWY_INLINE void decode_quarter(const CodeWords<kCoding>& codes, int first_row, int quarter,
                               const Block& block, const WholeTable table, WholeRecord& whole) {
  for_each_pair<kCoding>([&](int index, int pair) HWY_ATTR {
    const auto value = [&](int i) HWY_ATTR {
      return whole_value<kCoding, kFine>(codes[index][quarter], index, 2 * pair + i, block, table);
    };
    store(&whole.word[index * pairs_in_word(kCoding) + pair][quarter][first_row],
          hn::OrAnd(hn::ShiftLeft<16>(value(1)), value(0), repeat(0xffffU)));
  });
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

// Likewise one word of each.
HWY_NOINLINE inline void load_word(const uint8_t* bytes, Words (*codes)[kQuarters]) {
  ISOBIT_UNROLL(4)
  for (int i = 0; i < 4; ++i) codes[0][i] = load(kLanesOf<uint32_t>, bytes + i * sizeof(Words));
  split_runs(codes[0]);
}

template <Coding kCoding>
void decode_codes(const Weight& weight, const uint8_t* record, const WholeTable& table,
                  WholeRecord& whole) {
  WideScales wide;
  widen_scales<scale_bytes(kCoding) / 2>(record + code_bytes(kCoding), weight.block_shift, wide);
  const int bytes = weight.record_bytes();
  const int quarters = whole.quarters;
  const int step_bytes = bytes / (kTileOutputs / kLanes * quarters);
  int ahead = bytes;
  for (int row = 0; row < kTileOutputs; row += kLanes) {
    CodeWords<kCoding> codes;
    for (int index = 0; index < code_bits(kCoding); index += has_gaps(kCoding) ? 1 : 4) {
      const uint8_t* words = record + word_offset(kCoding, output_of_row(row), 0, index);
      (has_gaps(kCoding) ? load_word : load_codes)(words, codes + index);
    }
    Floats multipliers[kQuarters];
    Floats seconds[kQuarters];
    load_columns(&wide.of[0][row * kQuarters], multipliers);
    load_columns(&wide.of[scale_bytes(kCoding) / 8][row * kQuarters], seconds);
    for (int quarter = 0; quarter < quarters; ++quarter, ahead += step_bytes) {
      prefetch_lines(record, ahead, step_bytes);
      add_extra_words<kCoding>([&](int i) -> Words& { return codes[i][quarter]; });
      const Block block = make_block<kCoding>(multipliers[quarter], seconds[quarter], table);
      if (block.is_fine) {
        decode_quarter<kCoding, true>(codes, row, quarter, block, table, whole);
      } else {
        decode_quarter<kCoding, false>(codes, row, quarter, block, table, whole);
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
