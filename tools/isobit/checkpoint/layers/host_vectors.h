// The inner loops of host_decode.cpp, which includes this once for each CPU target.
#include "checkpoint/layers/host_run.h"
#include "cpu/vector.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::tools::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

HWY_INLINE Floats as_floats(Ints bits) { return hn::BitCast(kLanesOf<float>, bits); }

// Subnormals are converted as integers: multiplying one takes some processors a hundred cycles.
template <int kFractionBits>
HWY_INLINE Floats widen_fp8(Ints bytes) {
  constexpr int kBias = kFractionBits == 3 ? 7 : 15;
  const Ints magnitude = hn::And(bytes, repeat(0x7f));
  const Ints shifted = hn::ShiftLeft<23 - kFractionBits>(magnitude);
  const Floats tiny = hn::Mul(hn::ConvertTo(kLanesOf<float>, magnitude),
                              repeat(1.F / (1 << (kBias - 1 + kFractionBits))));
  Ints bits = hn::IfThenElse(hn::Lt(magnitude, repeat(1 << kFractionBits)),
                             hn::BitCast(kLanesOf<int32_t>, tiny),
                             hn::Add(shifted, repeat((127 - kBias) << 23)));
  // E4M3 has only a NaN above its numbers, and E5M2 an infinity and three NaNs.
  bits = hn::IfThenElse(hn::Gt(magnitude, repeat(kFractionBits == 3 ? 0x7e : 0x7b)),
                        hn::Or(shifted, repeat(0x7f800000)), bits);
  return as_floats(hn::Or(bits, hn::ShiftLeft<24>(hn::Xor(bytes, magnitude))));
}

// An integer has no fraction bits.
template <class Out, int kFractionBits>
HWY_INLINE void scale_vector(const ScaledRun& run, int64_t k, Floats zeros, Floats scales,
                             Ints flip) {
  const Ints bytes = hn::PromoteTo(kLanesOf<int32_t>, load(kLanesOf<uint8_t>, run.codes + k));
  Floats values;
  if constexpr (kFractionBits == 0) {
    values = hn::Sub(hn::ConvertTo(kLanesOf<float>, hn::Xor(bytes, flip)), zeros);
  } else {
    values = widen_fp8<kFractionBits>(bytes);
  }
  const auto rounded = round_to<Out>(hn::Mul(values, scales));
  constexpr int64_t kSize = sizeof(typename Out::Bits);
  if (HWY_LIKELY(k + kLanes <= run.count)) return store(run.out + k * kSize, rounded);
  uint8_t last[kLanes * kSize];
  store(last, rounded);
  std::memcpy(run.out + k * kSize, last, (run.count - k) * kSize);
}

template <class Out, int kFractionBits>
void scale_run(const ScaledRun& given) {
  const ScaledRun run = given;  // The compiler cannot know that no store changes the original.
  const Ints flip = repeat(run.flip);
  if (run.group_of_column != nullptr) {
    for (int64_t k = 0; k < run.count; k += kLanes) {
      const Ints groups = load(kLanesOf<int32_t>, run.group_of_column + run.first + k);
      const Floats zeros = run.zeros == nullptr
                               ? repeat(run.zero)
                               : hn::GatherIndex(kLanesOf<float>, run.zeros, groups);
      scale_vector<Out, kFractionBits>(run, k, zeros,
                                       hn::GatherIndex(kLanesOf<float>, run.scales, groups), flip);
    }
    return;
  }
  for (int64_t k = 0, group = run.first / run.group_size; k < run.count; ++group) {
    const Floats zeros = repeat(run.zeros == nullptr ? run.zero : run.zeros[group]);
    const Floats scales = repeat(run.scales[group]);
    const int64_t end = HWY_MIN(run.count, (group + 1) * run.group_size - run.first);
    for (; k < end; k += kLanes) scale_vector<Out, kFractionBits>(run, k, zeros, scales, flip);
  }
}

// Where each code is in a table of kCodes entries for each group. It writes whole vectors.
template <int kCodes>
void table_places(const ScaledRun& given, int32_t* places) {
  const ScaledRun run = given;
  for (int64_t k = 0; k < run.count; k += kLanes) {
    const Ints groups = load(kLanesOf<int32_t>, run.group_of_column + run.first + k);
    const Ints codes = hn::PromoteTo(kLanesOf<int32_t>, load(kLanesOf<uint8_t>, run.codes + k));
    store(places + k, hn::Add(hn::Mul(groups, repeat(kCodes)), codes));
  }
}

// One byte for each nibble, the low one first. It reads and writes whole vectors.
inline void spread_nibbles(const uint8_t* from, int64_t count, uint8_t* to) {
  constexpr auto kPairs = kRegisterOf<uint16_t>;
  for (int64_t k = 0; k < count; k += 4 * kLanes) {
    const auto bytes =
        hn::PromoteTo(kPairs, load(hn::Rebind<uint8_t, decltype(kPairs)>(), from + k / 2));
    store(to + k, hn::And(hn::Or(bytes, hn::ShiftLeft<4>(bytes)), repeat(uint16_t{0x0f0f})));
  }
}

// It reads `divisors` and writes `to` in whole vectors.
inline void divide_values(const uint8_t* values, const float* divisors, int64_t count, float* to) {
  for (int64_t k = 0; k < count; k += kLanes) {
    uint8_t last[4 * kLanes] = {};
    if (k + kLanes > count) std::memcpy(last, values + 4 * k, 4 * (count - k));
    store(to + k, hn::Div(load_floats(k + kLanes > count ? last : values + 4 * k),
                          load_floats(divisors + k)));
  }
}

using simd::HWY_NAMESPACE::round_values;
using simd::HWY_NAMESPACE::widen_values;

}  // namespace isobit::tools::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
