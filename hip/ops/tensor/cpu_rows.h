// softmax, sum_rows and argsort on the CPU, a row at a time.
#include <algorithm>
#include <limits>

#include "cpu/rows.h"
#include "ops/tensor/operators.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::tensor::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
using numerics::Rows;

// The columns that are held at a time. It is a multiple of kChains.
inline constexpr int kHeld = 1024;

// Calls body(first, count) for each piece of a row.
template <class Body>
HWY_INLINE void for_each_piece(int64_t width, const Body& body) {
  for (int64_t first = 0; first < width; first += kHeld) {
    body(first, static_cast<int>(std::min<int64_t>(kHeld, width - first)));
  }
}

// No chain is ever -0, so the zeros after a row's end change none.
class Chains {
 public:
  void add(const float* terms, int count) {
    for (int lane = 0; lane < kChains; lane += kLanes) {
      Floats sum = load_floats(sums_ + lane);
      for (int k = lane; k < count; k += kChains) sum = hn::Add(sum, load_floats(terms + k));
      store(sums_ + lane, sum);
    }
  }

  template <int kCount = kChains>
  [[nodiscard]] float total(int first = 0) const {
    if constexpr (kCount == 1) {
      return sums_[first];
    } else {
      return total<kCount / 2>(first) + total<kCount / 2>(first + kCount / 2);
    }
  }

 private:
  alignas(64) float sums_[kChains] = {};
};

inline void sum_row(const isobit_sum_rows_args& args, int64_t row) {
  alignas(64) float values[kHeld];
  Chains chains;
  for_each_piece(args.width, [&](int64_t first, int count) HWY_ATTR {
    load_piece(Rows::of(args.x, args.x_dtype), row * args.x_stride + first, count, values);
    chains.add(values, count);
  });
  numerics::with_float_format(args.y_dtype, [&, total = chains.total()]<class Format>(Format) {
    store_unaligned(args.y, row, Format::round(total));
  });
}

// The steps of numerics::exp, for an x that is not above 0.
ISOBIT_STEP Floats exp_of(Floats x) {
  x = hn::IfThenElse(hn::Lt(x, repeat(-104.F)), repeat(-104.F), x);
  const Floats rounder = repeat(0x1.8p23F);
  const Floats shifted = fused_multiply_add(x, repeat(0x1.715476p0F), rounder);
  const Floats k = hn::Sub(shifted, rounder);
  const Floats r = fused_multiply_add(k, repeat(0x1.05c61p-29F),
                                      fused_multiply_add(k, repeat(-0x1.62e43p-1F), x));
  constexpr float kSeries[] = {
      0x1.6c16c2p-10F, 0x1.111112p-7F, 0x1.555556p-5F, 0x1.555556p-3F, 0.5F, 1.F, 1.F};
  Floats series = repeat(0x1.a01a02p-13F);
  ISOBIT_UNROLL(8)
  for (const float term : kSeries) series = fused_multiply_add(series, r, repeat(term));

  const Words exponents = hn::Sub(hn::BitCast(kLanesOf<uint32_t>, shifted),
                                  repeat(numerics::bits_of(0x1.8p23F) - 2 * 127));
  const Words first = hn::ShiftRight<1>(exponents);
  const Words second = hn::Sub(exponents, first);
  return hn::Mul(hn::Mul(series, hn::BitCast(kLanesOf<float>, hn::ShiftLeft<23>(first))),
                 hn::BitCast(kLanesOf<float>, hn::ShiftLeft<23>(second)));
}

// `values` in the first `count` lanes, and `rest` in the others.
HWY_INLINE Floats within(int count, Floats values, float rest) {
  if (count >= kLanes) return values;
  return hn::IfThenElse(hn::FirstN(kLanesOf<float>, count), values, repeat(rest));
}

// A row of one piece is read once, and a longer one three times. A NaN is never the largest here,
// but it reaches every result through the sum.
inline void softmax_row(const isobit_softmax_args& args, int64_t row) {
  constexpr float kLowest = -std::numeric_limits<float>::infinity();
  const bool is_held = args.width <= kHeld;
  const Floats scale = repeat(args.scale);
  alignas(64) float values[kHeld];
  const auto read = [&](int64_t first, int count) HWY_ATTR {
    load_piece(Rows::of(args.x, args.x_dtype), row * args.x_stride + first, count, values);
  };

  Floats most = repeat(kLowest);
  for_each_piece(args.width, [&](int64_t first, int count) HWY_ATTR {
    read(first, count);
    for (int k = 0; k < count; k += kLanes) {
      const Floats scaled = within(count - k, hn::Mul(load_floats(values + k), scale), kLowest);
      most = hn::IfThenElse(hn::Gt(scaled, most), scaled, most);
    }
  });
  // Targets may differ in which zero they take, and e^0 does not show it.
  const Floats largest = hn::MaxOfLanes(kLanesOf<float>, most);
  const auto raise = [&](int count) HWY_ATTR {
    for (int k = 0; k < count; k += kLanes) {
      const Floats below = hn::Sub(hn::Mul(load_floats(values + k), scale), largest);
      store(values + k, within(count - k, exp_of(within(count - k, below, 0)), 0));
    }
  };

  Chains chains;
  for_each_piece(args.width, [&](int64_t first, int count) HWY_ATTR {
    if (!is_held) read(first, count);
    raise(count);
    chains.add(values, count);
  });
  const Floats sum = repeat(chains.total());

  for_each_piece(args.width, [&](int64_t first, int count) HWY_ATTR {
    if (!is_held) {
      read(first, count);
      raise(count);
    }
    for (int k = 0; k < count; k += kLanes)
      store(values + k, hn::Div(load_floats(values + k), sum));
    store_piece(values, count, Rows::of(args.y, args.y_dtype), row * args.y_stride + first);
  });
}

// Up to this width, counting beats a sort's unpredictable branches.
inline constexpr int kMostCounted = 64 * kLanes;

// Each lane counts the keys that come before its own. `keys` has whole vectors.
inline void place_by_counting(const int32_t* keys, int width, int32_t* ids) {
  const auto count_below = [](Ints sum, int32_t key, Ints bounds) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(repeat(key), bounds), hn::Add(sum, repeat(1)), sum);
  };
  for (int first = 0; first < width; first += kLanes) {
    const int end = std::min(first + kLanes, width);
    const Ints own = load(kLanesOf<int32_t>, keys + first);
    const Ints with_ties = hn::Add(own, repeat(1));
    const Ints columns = hn::Iota(kLanesOf<int32_t>, first);
    Ints places = repeat(0);
    for (int k = 0; k < first; ++k) places = count_below(places, keys[k], with_ties);
    for (int k = first; k < end; ++k) {
      places =
          count_below(places, keys[k], hn::IfThenElse(hn::Lt(repeat(k), columns), with_ties, own));
    }
    for (int k = end; k < width; ++k) places = count_below(places, keys[k], own);
    int32_t place[kLanes];
    store(place, places);
    for (int k = first; k < end; ++k) ids[place[k - first]] = k;
  }
}

inline void argsort_row(const isobit_argsort_args& args, int64_t row) {
  const auto width = static_cast<int>(args.width);
  const bool descending = args.descending != 0;
  int32_t* ids = args.ids + row * args.ids_stride;
  alignas(64) int32_t keys[kMostSorted];
  for_each_piece(width, [&](int64_t first, int count) HWY_ATTR {
    alignas(64) float values[kHeld];
    load_piece(Rows::of(args.x, args.x_dtype), row * args.x_stride + first, count, values);
    for (int k = 0; k < ceil_div(count, kLanes) * kLanes; ++k) {
      keys[first + k] = sort_key(values[k], descending);
    }
  });
  if (!kEmulated && width <= kMostCounted) return place_by_counting(keys, width, ids);
  int64_t pairs[kMostSorted];
  for (int k = 0; k < width; ++k) pairs[k] = int64_t{keys[k]} * kMostSorted + k;
  std::sort(pairs, pairs + width);
  for (int k = 0; k < width; ++k) ids[k] = static_cast<int32_t>(pairs[k] & (kMostSorted - 1));
}

}  // namespace isobit::tensor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
