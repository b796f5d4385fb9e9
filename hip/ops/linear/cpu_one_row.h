// A chunk's sums for a single row of x, where decoding is nearly all the work. So values go from
// their codes straight into the sums, in the record's own order: a vector has the four quarters of
// kLanes / 4 rows.
#include "ops/linear/cpu_sums.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
using QuickSum = VnniPairSum;
inline bool has_quick_sum() { return __builtin_cpu_supports("avx512vnni"); }
#else
using QuickSum = PairSum;
inline bool has_quick_sum() { return true; }
#endif

// A chunk of x.
struct alignas(64) WholeRow {
  uint32_t pairs[kPairs][kQuarters];
  // Each input alone in a low half, since a decoded value's upper half is not zero.
  uint32_t alone[2][kPairs][kQuarters];

  WholeRow(const Slab& slab, int row) {
    for (int pair = 0; pair < kPairs; ++pair) {
      std::memcpy(pairs[pair], slab.word[pair][row], sizeof pairs[0]);
    }
    for (int pair = 0; pair < kPairs; pair += kLanes / kQuarters) {
      const Words both = load_whole_pairs(pairs[pair]);
      store(pairs[pair], both);
      store(alone[0][pair], hn::And(both, repeat(0xffffU)));
      store(alone[1][pair], hn::ShiftRight<16>(both));
    }
  }
};

HWY_INLINE Words in_every_row(const uint32_t (&quarters)[kQuarters]) {
  return hn::LoadDup128(kLanesOf<uint32_t>, quarters);
}

inline void sum_dense_places(const uint8_t* record, const WholeRow& x, int32_t* sums) {
  constexpr int kPlacesInSlab = kSlabRows * kQuarters;
  for (int place = 0; place < kPlacesInRecord; place += kPlacesInSlab, record += sizeof(Slab)) {
    QuickSum held[kPlacesInSlab / kLanes];
    for (QuickSum& sum : held) sum.clear();
    for (int pair = 0; pair < kPairs; ++pair) {
      const uint8_t* words = record + 4 * kPlacesInSlab * pair;
      prefetch_lines(words, kBytesAhead, 4 * kPlacesInSlab);
      ISOBIT_UNROLL(8)
      for (int i = 0; i < kPlacesInSlab / kLanes; ++i) {
        held[i].add(load_whole_pairs(words + i * sizeof(Words)), in_every_row(x.pairs[pair]));
      }
    }
    for (int i = 0; i < kPlacesInSlab / kLanes; ++i)
      store(sums + place + i * kLanes, held[i].total());
  }
}

template <Coding kCoding, bool kFine>
HWY_INLINE Ints sum_words(const Words* words, const Block& block, const WholeTable& table,
                          const WholeRow& x) {
  QuickSum held[2];
  for (QuickSum& sum : held) sum.clear();
  for_each_pair<kCoding>([&](int index, int pair) HWY_ATTR {
    ISOBIT_UNROLL(2)
    for (int i = 0; i < 2; ++i) {
      held[i].add(whole_value<kCoding, kFine>(words[index], index, 2 * pair + i, block, table),
                  in_every_row(x.alone[i][index * pairs_in_word(kCoding) + pair]));
    }
  });
  return hn::Add(held[0].total(), held[1].total());
}

template <Coding kCoding>
void sum_coded_places(const Weight& weight, const uint8_t* record, const WholeTable table,
                      const WholeRow& x, int32_t* sums) {
  constexpr int kStored = code_bits(kCoding);
  constexpr int kStepBytes = ceil_div(record_bytes(kCoding, kQuarters) * kLanes, kPlacesInRecord);
  const int bytes = weight.record_bytes();
  WideScales wide;
  widen_scales<scale_bytes(kCoding) / 2>(record + code_bytes(kCoding), weight.block_shift, wide);
  for (int place = 0; place < kPlacesInRecord; place += kLanes) {
    prefetch_lines(record, bytes + place / kLanes * kStepBytes, kStepBytes);
    Words words[code_words(kCoding)];
    ISOBIT_UNROLL(8)
    for (int i = 0; i < kStored; ++i) {
      const int word = has_gaps(kCoding) ? i * kPlacesInRecord + place
                                         : (i / 4 * kPlacesInRecord + place) * 4 + i % 4 * kLanes;
      words[i] = load(kLanesOf<uint32_t>, record + 4 * word);
      if (!has_gaps(kCoding) && i % 4 == 3) split_runs(words + i - 3);
    }
    add_extra_words<kCoding>([&](int i) -> Words& { return words[i]; });
    const Block block =
        make_block<kCoding>(load_floats(&wide.of[0][place]),
                            load_floats(&wide.of[scale_bytes(kCoding) / 8][place]), table);
    store(sums + place, HWY_LIKELY(block.is_fine)
                            ? sum_words<kCoding, true>(words, block, table, x)
                            : sum_words<kCoding, false>(words, block, table, x));
  }
}

// `sums` are in the order of the record's rows.
inline void sum_one_row(const Weight& weight, const uint8_t* record, const WholeTable& table,
                        const WholeRow& x, int32_t (&sums)[kTileOutputs]) {
  alignas(64) int32_t of_place[kPlacesInRecord];
  with_coding(weight.coding, [&](auto coding) HWY_ATTR {
    if constexpr (coding == Coding::kDense) {
      sum_dense_places(record, x, of_place);
    } else if constexpr (!kEmulated) {
      sum_coded_places<coding>(weight, record, table, x, of_place);
    }
  });
  const auto neighbours = [](Ints low, Ints high) HWY_ATTR {
    return hn::Add(hn::ConcatEven(kLanesOf<int32_t>, high, low),
                   hn::ConcatOdd(kLanesOf<int32_t>, high, low));
  };
  for (int row = 0; row < kTileOutputs; row += kLanes) {
    const auto part = [&](int i) HWY_ATTR {
      return load(kLanesOf<int32_t>, &of_place[kQuarters * row + i * kLanes]);
    };
    store(&sums[row], neighbours(neighbours(part(0), part(1)), neighbours(part(2), part(3))));
  }
}

// Emulated vectors would gain little for the time that they take to compile.
inline bool takes_one_row(const Weight& weight) {
  return has_quick_sum() && (!kEmulated || weight.coding == Coding::kDense);
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
