// Vector code: a chunk's sums of integer products, for the projection on the grid.
#include "ops/mhc/cpu_project.h"
#include "platform/vnni.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;

// A token reads the packed fn from end to end. Unlike `prefetch`, this fills the first-level cache.
HWY_INLINE void send_for_packed(const void* place) {
  constexpr uintptr_t kBytesAhead = 8192;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(place) + kBytesAhead));
}

// Which lane gets a product depends on the target.
template <bool kVnni>
HWY_INLINE Ints add_products(Ints sums, Shorts a, Shorts b) {
#if HWY_TARGET == HWY_AVX3
  if (kVnni) return Ints{platform::add_pair_products(sums.raw, a.raw, b.raw)};
#endif
  Ints others = repeat(0);
  sums = hn::ReorderWidenMulAccumulate(kLanesOf<int32_t>, a, b, sums, others);
  return hn::Add(sums, others);
}

// The sums of neighbouring lanes: those of `lower`, then those of `upper`.
HWY_INLINE Ints fold(Ints lower, Ints upper) {
  return hn::Add(hn::ConcatEven(kLanesOf<int32_t>, upper, lower),
                 hn::ConcatOdd(kLanesOf<int32_t>, upper, lower));
}

// One token's chunk as integers. Each is 256 * high + low, so that 32 bits hold either part's sum.
class ChunkIntegers {
 public:
  HWY_INLINE void read(const Slice* streams, int first_column, const float* factors, int count) {
    float levelled[kMaxStreams * kChunkColumns];
    Ints peak = repeat(0);
    for (int i = 0; i < count / kChunkColumns; ++i) {
      for (int h = 0; h < kChunkColumns; h += kLanes) {
        const int k = i * kChunkColumns + h;
        send_for_packed(factors + k);
        const Floats product =
            hn::Mul(load_floats(&streams[i][first_column + h]), load_floats(factors + k));
        store(levelled + k, product);
        peak = hn::Max(peak, hn::And(hn::BitCast(kLanesOf<int32_t>, product), repeat(0x7fffffff)));
      }
    }
    const ValueGauge gauge(
        numerics::float_of(hn::GetLane(hn::MaxOfLanes(kLanesOf<int32_t>, peak))));
    scale_ = gauge.scale();
    const auto in_lower_halves = [&](int k) HWY_ATTR {
      return hn::BitCast(kRegisterOf<int16_t>,
                         fused_multiply_add(load_floats(levelled + k), repeat(gauge.gain()),
                                            repeat(numerics::kWholeOrigin)));
    };
    for (int k = 0; k < count; k += 2 * kLanes) {
      const Shorts whole =
          hn::ConcatEven(kRegisterOf<int16_t>, in_lower_halves(k + kLanes), in_lower_halves(k));
      store(high_ + k, hn::ShiftRight<8>(whole));
      store(low_ + k, hn::And(whole, repeat<int16_t>(0xff)));
    }
  }

  // Writes each row's term, and then anything up to a multiple of kLanes.
  void write_terms(const PackedFn& packed, int chunk, float* terms) const {
#if HWY_TARGET == HWY_AVX3
    if (__builtin_cpu_supports("avx512vnni")) return write_terms_with<true>(packed, chunk, terms);
#endif
    write_terms_with<false>(packed, chunk, terms);
  }

 private:
  struct Totals {
    Ints high;
    Ints low;
  };

  // Each of kRows rows gets an equal share of the lanes. Rows past the last are of no account.
  template <bool kVnni, int kRows>
  ISOBIT_STEP Totals multiply(const int16_t* weights, int count, int rows) const {
    if (rows <= 0) return {repeat(0), repeat(0)};
    if constexpr (kRows > kTileRows) {
      constexpr int kHalf = kRows / 2;
      const Totals lower = multiply<kVnni, kHalf>(weights, count, rows);
      const Totals upper =
          multiply<kVnni, kHalf>(weights + std::min(kHalf, rows) * count, count, rows - kHalf);
      return {fold(lower.high, upper.high), fold(lower.low, upper.low)};
    } else {
      static_assert(kRows == 4);
      Ints high[kTileRows];
      Ints low[kTileRows];
      const int16_t* lines[kTileRows];
      for (int r = 0; r < kTileRows; ++r) {
        high[r] = low[r] = repeat(0);
        lines[r] = weights + std::min(r, rows - 1) * count;
      }
      for (int k = 0; k < count; k += 2 * kLanes) {
        ISOBIT_UNROLL(4)
        for (int r = 0; r < kTileRows; ++r) {
          const Shorts w = load(kRegisterOf<int16_t>, lines[r] + k);
          send_for_packed(weights + kTileRows * k + r * 2 * kLanes);
          high[r] = add_products<kVnni>(high[r], load(kRegisterOf<int16_t>, high_ + k), w);
          low[r] = add_products<kVnni>(low[r], load(kRegisterOf<int16_t>, low_ + k), w);
        }
      }
      return {fold(fold(high[0], high[1]), fold(high[2], high[3])),
              fold(fold(low[0], low[1]), fold(low[2], low[3]))};
    }
  }

  template <bool kVnni>
  HWY_NOINLINE void write_terms_with(const PackedFn& packed, int chunk, float* terms) const {
    for (int row = 0; row < packed.rows; row += kLanes) {
      const int rows = packed.rows - row;
      const Totals totals =
          multiply<kVnni, kLanes>(packed.weights(chunk, row), packed.values(), rows);
      const Ints whole = hn::Add(totals.high, hn::ShiftRight<kDroppedBits>(totals.low));
      // The weights follow the steps. As floats they may be subnormal, which is slow.
      const Floats steps = hn::IfThenElseZero(hn::FirstN(kLanesOf<float>, std::min(rows, kLanes)),
                                              load_floats(packed.steps(chunk) + row));
      store(terms + row,
            hn::Mul(hn::Mul(hn::ConvertTo(kLanesOf<float>, whole), repeat(scale_)), steps));
    }
  }

  alignas(Floats) int16_t high_[kMaxStreams * kChunkColumns];
  alignas(Floats) int16_t low_[kMaxStreams * kChunkColumns];
  float scale_;
};

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
