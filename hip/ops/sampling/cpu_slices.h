// Vector code: the passes over one slice of a row.
#include "cpu/vector.h"
#include "ops/sampling/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::sampling::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// A slice in f32, with -infinity after it up to a whole number of vectors.
struct Widened {
  HWY_ALIGN float room[kSliceTokens];
  const void* values = room;
  int count;

  Widened(const cpu::Row& row, int slice) : count(row.tokens_in(slice)) {
    const char* start = row.logits + slice * numerics::float_bytes(row.dtype) * kSliceTokens;
    if (row.dtype == ISOBIT_F32 && count % kLanes == 0) {
      values = start;
      return;
    }
    numerics::with_float_format(row.dtype, [&]<class Format>(Format) HWY_ATTR {
      widen_values<Format>(start, count, room);
    });
    std::fill(room + count, room + ceil_div(count, kLanes) * kLanes, -kInfinity);
  }

  [[nodiscard]] HWY_INLINE Floats at(int i) const {
    return load_floats(static_cast<const char*>(values) + i * sizeof(float));
  }
};

HWY_INLINE Ints bits_of(Floats values) { return hn::BitCast(kLanesOf<int32_t>, values); }

// mass_at for each lane.
ISOBIT_STEP void masses_at(Floats gaps, Ints& highs, Ints& lows) {
  gaps = hn::IfThenElse(hn::Lt(gaps, repeat(kFarthest)), gaps, repeat(kFarthest));
  const Floats shifted = fused_multiply_add(gaps, repeat(kMinusLog2E), repeat(kToInteger));
  const Floats r =
      fused_multiply_add(gaps, repeat(kMinusLog2E), hn::Sub(repeat(kToInteger), shifted));
  Floats series = repeat(kC5);
  ISOBIT_UNROLL(5)
  for (const float next : {kC4, kC3, kC2, kC1, 1.F}) {
    series = fused_multiply_add(series, r, repeat(next));
  }
  const Floats share =
      hn::BitCast(kLanesOf<float>, hn::Add(bits_of(series), hn::ShiftLeft<23>(bits_of(shifted))));
  const Floats high = hn::Add(share, repeat(kToHigh));
  const Floats low = hn::Add(hn::Sub(share, hn::Sub(high, repeat(kToHigh))), repeat(kToLow));
  highs = hn::Sub(bits_of(high), bits_of(repeat(kToHigh)));
  lows = hn::Sub(bits_of(low), bits_of(repeat(kToLow)));
}

// Without NaNs, and with one zero, every target's maximum is the same.
ISOBIT_STEP float top_of(const Widened& slice) {
  Floats tops = repeat(-kInfinity);
  Ints magnitudes = repeat(0);
  for (int i = 0; i < slice.count; i += kLanes) {
    tops = hn::Max(tops, slice.at(i));
    magnitudes = hn::Max(magnitudes, bits_of(hn::Abs(slice.at(i))));
  }
  if (!hn::AllFalse(kLanesOf<int32_t>, hn::Gt(magnitudes, bits_of(repeat(kInfinity))))) {
    return kInfinity;
  }
  float lanes[kLanes];
  store(lanes, tops);
  return *std::max_element(lanes, lanes + kLanes) + 0.F;
}

inline Slice sum_up(const cpu::Row& row, int index) {
  const Widened slice(row, index);
  const float top = top_of(slice);
  const int64_t width = numerics::float_bytes(row.dtype);
  Ints high_sums = repeat(0);
  Ints low_sums = repeat(0);
  for (int i = 0; i < slice.count; i += kLanes) {
    prefetch(row.logits, ((index + 2) * kSliceTokens + i) * width);
    Ints highs;
    Ints lows;
    masses_at(hn::Sub(repeat(top), slice.at(i)), highs, lows);
    high_sums = hn::Add(high_sums, highs);
    low_sums = hn::Add(low_sums, lows);
  }
  const SplitMass mass{hn::GetLane(hn::SumOfLanes(kLanesOf<int32_t>, high_sums)),
                       hn::GetLane(hn::SumOfLanes(kLanesOf<int32_t>, low_sums))};
  return {mass.whole(), top};
}

inline void write_logprobs(const cpu::Row& row, int index, const Normalizer& normalizer,
                           char* out) {
  const Widened slice(row, index);
  const Floats top = repeat(normalizer.top);
  const Floats top_logprob = repeat(normalizer.top_logprob);
  int i = 0;
  for (; i + kLanes <= slice.count; i += kLanes) {
    const Floats logprobs = hn::Sub(top_logprob, hn::Sub(top, slice.at(i)));
    store(out + i * sizeof(float), keep_nans(logprobs, logprobs));
  }
  for (; i < slice.count; ++i) {
    store_unaligned(out, i, normalizer.logprob(load_unaligned<float>(slice.values, i)));
  }
}

HWY_INLINE Floats gaps_of(const Queue& queue, Floats logits) {
  return hn::Mul(hn::Sub(repeat(queue.top), logits), repeat(queue.rate));
}

inline void add_to_histogram(const cpu::Row& row, int index, const Queue& queue, float likely_gap,
                             cpu::Histogram& histogram) {
  const Widened slice(row, index);
  HWY_ALIGN float gaps[kSliceTokens];
  HWY_ALIGN int32_t parts[2][kSliceTokens];
  for (int i = 0; i < slice.count; i += kLanes) {
    Ints highs;
    Ints lows;
    const Floats own = gaps_of(queue, slice.at(i));
    masses_at(own, highs, lows);
    store(gaps + i, own);
    store(parts[0] + i, highs);
    store(parts[1] + i, lows);
  }
  uint64_t likely = 0;
  for (int i = 0; i < slice.count; ++i) {
    if (gaps[i] >= kFarthest) continue;
    const uint64_t mass = SplitMass{parts[0][i], parts[1][i]}.whole();
    Amount& bucket = histogram.buckets[Queue::bucket(gaps[i])];
    bucket = bucket + Amount{mass, 1};
    likely += gaps[i] <= likely_gap ? mass : 0;
  }
  histogram.likely += likely;
}

// Writes the ranks of the slice's tokens in one bucket, and returns how many there are.
inline int ranks_in_bucket(const cpu::Row& row, int index, const Queue& queue, int bucket,
                           uint64_t* ranks) {
  const Widened slice(row, index);
  const Floats near = repeat(Queue::first_gap(bucket));
  const Floats far = repeat(Queue::first_gap(bucket + 1));
  int count = 0;
  for (int i = 0; i < slice.count; i += kLanes) {
    const Floats gaps = gaps_of(queue, slice.at(i));
    uint8_t mask[8] = {};
    hn::StoreMaskBits(kLanesOf<float>, hn::And(hn::Ge(gaps, near), hn::Lt(gaps, far)), mask);
    for (unsigned hits = mask[0] | mask[1] << 8; hits != 0; hits &= hits - 1) {
      const int at = i + __builtin_ctz(hits);
      ranks[count++] =
          queue.rank(load_unaligned<float>(slice.values, at), index * kSliceTokens + at);
    }
  }
  return count;
}

}  // namespace isobit::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
