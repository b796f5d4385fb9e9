// A chunk's sums of integer products on the CPU, for a band of rows of x and a tile of outputs.
#include "ops/linear/cpu_decode.h"
#include "platform/vnni.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {

// As many rows of x as have their sums in registers together.
inline constexpr int kBandRows = 4;

// One chunk of a band, a pair of integers to a word.
struct alignas(64) WholeBand {
  uint32_t word[kPairs][kBandRows][kQuarters];
};

struct alignas(64) Sums {
  int32_t of[kBandRows][kTileOutputs];
};

inline void decode_band(const Slab& slab, int first_row, WholeBand& band) {
  ISOBIT_UNROLL(4)
  for (int pair = 0; pair < kPairs; ++pair) {
    ISOBIT_UNROLL(4)
    for (int row = 0; row < kBandRows; row += kLanes / kQuarters) {
      store(band.word[pair][row], load_whole_pairs(slab.word[pair][first_row + row]));
    }
  }
}

// Sums the products of pairs of 16-bit integers, a pair to a lane.
struct PairSum {
  Ints first;
  Ints second;

  // On NEON, Ints{} is not zero.
  HWY_INLINE void clear() { first = second = repeat(0); }
  HWY_INLINE void add(Words a, Words b) {
    first = hn::ReorderWidenMulAccumulate(kLanesOf<int32_t>, hn::BitCast(kRegisterOf<int16_t>, a),
                                          hn::BitCast(kRegisterOf<int16_t>, b), first, second);
  }
  [[nodiscard]] HWY_INLINE Ints total() const { return hn::RearrangeToOddPlusEven(first, second); }
};

#if HWY_TARGET == HWY_AVX3
// The same in one instruction, and so twice as quick. Highway has it only in a further target, for
// which all our vector code would be built once more.
struct VnniPairSum {
  Ints sum;

  HWY_INLINE void clear() { sum = repeat(0); }
  HWY_INLINE void add(Words a, Words b) {
    sum.raw = platform::add_pair_products(sum.raw, a.raw, b.raw);
  }
  [[nodiscard]] HWY_INLINE Ints total() const { return sum; }
};
#endif

template <class Sum, int kRows>
HWY_NOINLINE void sum_rows(const WholeBand& x, const WholeRecord& w, size_t first_row, Sums& sums) {
  constexpr int kVectors = kLanes == 16 || kRows == 1 ? 4 : 2;
  const size_t runs = w.quarters * kPairs / 4;
  for (size_t first = 0; first < kTileOutputs; first += kVectors * kLanes) {
    Sum held[kRows * kVectors];
    ISOBIT_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) held[i].clear();
    HWY_UNROLL(1)
    for (size_t run = 0; run < runs; ++run) {
      ISOBIT_UNROLL(4)
      for (size_t step = 0; step < 4; ++step) {
        const size_t q = run / 4;
        const size_t pair = run % 4 * 4 + step;
        ISOBIT_UNROLL(16)
        for (int i = 0; i < kRows * kVectors; ++i) {
          held[i].add(repeat(x.word[pair][first_row + i / kVectors][q]),
                      load(kLanesOf<uint32_t>, &w.word[pair][q][first + i % kVectors * kLanes]));
        }
      }
    }
    ISOBIT_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) {
      store(&sums.of[first_row + i / kVectors][first + i % kVectors * kLanes], held[i].total());
    }
  }
}

// Of the band's first `rows` rows, at least.
inline void sum_band(const WholeBand& x, const WholeRecord& w, int rows, Sums& sums) {
  if (rows <= kBandRows / 2) {
    for (int row = 0; row < rows; ++row) sum_rows<PairSum, 1>(x, w, row, sums);
    return;
  }
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) return sum_rows<VnniPairSum, kBandRows>(x, w, 0, sums);
#endif
  sum_rows<PairSum, kBandRows>(x, w, 0, sums);
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
