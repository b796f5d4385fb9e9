// What the CPU's vector code shares: Highway's vectors, with the steps whose bits Highway leaves to
// the target done so that they are the same on all.
//
// Vector code is a header without a guard, which cpu/each_target.h includes once for each target:
//
//   #include "cpu/vector.h"
//   HWY_BEFORE_NAMESPACE();
//   namespace isobit::FAMILY::HWY_NAMESPACE {
//   using namespace simd::HWY_NAMESPACE;
//   ...  // A lambda that uses vectors needs HWY_ATTR after its parameters.
//   }
//   HWY_AFTER_NAMESPACE();
//
// A vector has 4, 8 or 16 lanes, and no bit may depend on which. Of Highway's float operations use
// only Add, Sub, Mul, Div, comparisons and conversions from integers. MulAdd, Min, Max, sums of
// lanes, conversions to and from 16 bits and the math functions differ between targets.
#if defined(ISOBIT_CPU_VECTOR_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_CPU_VECTOR_H
#undef ISOBIT_CPU_VECTOR_H
#else
#define ISOBIT_CPU_VECTOR_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "numerics/formats.h"

// Each operation on an emulated vector is a loop, and a function of hundreds of them takes seconds
// to compile. So for that target nothing is unrolled, and the larger steps are not inlined.
#undef ISOBIT_UNROLL
#undef ISOBIT_STEP
#if HWY_TARGET == HWY_EMU128
#define ISOBIT_UNROLL(factor)
#define ISOBIT_STEP HWY_NOINLINE inline
#else
#define ISOBIT_UNROLL(factor) HWY_UNROLL(factor)
#define ISOBIT_STEP HWY_INLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace isobit::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool kEmulated = HWY_TARGET == HWY_EMU128;
inline constexpr int kLanes = HWY_LANES(float);

// Highway's tags: of kLanes values of a type, and of as many as fill a register.
template <class T>
inline constexpr hn::Rebind<T, hn::ScalableTag<float>> kLanesOf;
template <class T>
inline constexpr hn::ScalableTag<T> kRegisterOf;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

template <class T>
HWY_INLINE auto repeat(T value) {
  return hn::Set(kRegisterOf<T>, value);
}

// These two take any address, even one that is not aligned for a lane.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const void* address) {
  const hn::Repartition<uint8_t, Tag> bytes;
  return hn::BitCast(tag, hn::LoadU(bytes, static_cast<const uint8_t*>(address)));
}

template <class Vector>
HWY_INLINE void store(void* address, Vector vector) {
  const hn::Repartition<uint8_t, hn::DFromV<Vector>> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, static_cast<uint8_t*>(address));
}

HWY_INLINE Floats load_floats(const void* address) { return load(kLanesOf<float>, address); }

// The processor's own prefetcher stops at each page. The address need not exist.
HWY_INLINE void prefetch(const void* base, uintptr_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + offset), 0,
                     2);
}

// a * b + c, rounded once. Without the instruction it is the C library's, which is slow but exact.
HWY_INLINE Floats fused_multiply_add(Floats a, Floats b, Floats c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  float lanes[3][kLanes];
  store(lanes[0], a);
  store(lanes[1], b);
  store(lanes[2], c);
  for (int i = 0; i < kLanes; ++i)
    lanes[2][i] = __builtin_fmaf(lanes[0][i], lanes[1][i], lanes[2][i]);
  return load_floats(lanes[2]);
#endif
}

// Highway's emulation of f16 truncates, and has no infinities or NaNs. These two stand in for it.
template <class Format>
ISOBIT_STEP Floats widen_each_lane(const void* address) {
  float lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = Format::widen(load_unaligned<uint16_t>(address, i));
  return load_floats(lanes);
}

template <class Format>
ISOBIT_STEP auto round_each_lane(Floats values) {
  float lanes[kLanes];
  typename Format::Bits rounded[kLanes];
  store(lanes, values);
  for (int i = 0; i < kLanes; ++i) rounded[i] = Format::round(lanes[i]);
  return load(kLanesOf<typename Format::Bits>, rounded);
}

// Format::widen of kLanes values, except that a signalling NaN may become quiet.
template <class Format>
HWY_INLINE Floats load_widened(const void* address) {
  if constexpr (std::is_same_v<Format, numerics::F32>) {
    return load_floats(address);
  } else if constexpr (std::is_same_v<Format, numerics::BF16>) {
    const Words bits = hn::PromoteTo(kLanesOf<uint32_t>, load(kLanesOf<uint16_t>, address));
    return hn::BitCast(kLanesOf<float>, hn::ShiftLeft<16>(bits));
  } else if constexpr (kEmulated) {
    return widen_each_lane<Format>(address);
  } else {
    return hn::PromoteTo(kLanesOf<float>, load(kLanesOf<hwy::float16_t>, address));
  }
}

// `result`, with our one NaN in each lane where `values` has any.
HWY_INLINE Floats keep_nans(Floats values, Floats result) {
  const Floats nan = hn::BitCast(kLanesOf<float>, repeat(numerics::F32::kNaN));
  return hn::IfThenElse(hn::IsNaN(values), nan, result);
}

// Format::round of each lane, as a vector of Format::Bits.
template <class Format>
HWY_INLINE auto round_to(Floats values) {
  if constexpr (kEmulated) {
    return round_each_lane<Format>(values);
  } else if constexpr (std::is_same_v<Format, numerics::F32>) {
    return hn::BitCast(kLanesOf<uint32_t>, keep_nans(values, values));
  } else if constexpr (std::is_same_v<Format, numerics::F16>) {
    return hn::BitCast(kLanesOf<uint16_t>,
                       hn::DemoteTo(kLanesOf<hwy::float16_t>, keep_nans(values, values)));
  } else {
    const Words bits = hn::BitCast(kLanesOf<uint32_t>, values);
    const Words odd = hn::And(hn::ShiftRight<16>(bits), repeat(1U));
    const Words sum = hn::Add(hn::Add(bits, odd), repeat(0x7fffU));
    const Floats wide = keep_nans(values, hn::BitCast(kLanesOf<float>, sum));
    // With its sign extended the upper half fits, and a saturating conversion is the cheapest.
    const Ints upper = hn::ShiftRight<16>(hn::BitCast(kLanesOf<int32_t>, wide));
    return hn::BitCast(kLanesOf<uint16_t>, hn::DemoteTo(kLanesOf<int16_t>, upper));
  }
}

// Widens `count` values. Zeros follow them in `to`, up to a multiple of kLanes.
template <class Format>
void widen_values(const void* from, int64_t count, float* to) {
  const auto* bits = static_cast<const char*>(from);
  constexpr int64_t kSize = sizeof(typename Format::Bits);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(to + i, load_widened<Format>(bits + i * kSize));
  if (i >= count) return;
  char last[kLanes * kSize] = {};
  std::memcpy(last, bits + i * kSize, (count - i) * kSize);
  store(to + i, load_widened<Format>(last));
}

// Rounds `count` values. It reads `from` up to a multiple of kLanes.
template <class Format>
void round_values(const float* from, int64_t count, void* to) {
  auto* bits = static_cast<char*>(to);
  constexpr int64_t kSize = sizeof(typename Format::Bits);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    store(bits + i * kSize, round_to<Format>(load_floats(from + i)));
  }
  if (i == count) return;
  char last[kLanes * kSize];
  store(last, round_to<Format>(load_floats(from + i)));
  std::memcpy(bits + i * kSize, last, (count - i) * kSize);
}

// Takes kLanes runs of kRun 32-bit values. Lane r of columns[k] becomes value k of run r.
template <int kRun>
ISOBIT_STEP void load_columns(const void* runs, Floats (&columns)[kRun]) {
  ISOBIT_UNROLL(8)
  for (int k = 0; k < kRun; ++k) {
    columns[k] = load_floats(static_cast<const char*>(runs) + k * sizeof(Floats));
  }
  ISOBIT_UNROLL(3)
  for (int pass = 1; pass < kRun; pass *= 2) {
    Floats sorted[kRun];
    ISOBIT_UNROLL(4)
    for (int k = 0; k < kRun / 2; ++k) {
      sorted[k] = hn::ConcatEven(kLanesOf<float>, columns[2 * k + 1], columns[2 * k]);
      sorted[kRun / 2 + k] = hn::ConcatOdd(kLanesOf<float>, columns[2 * k + 1], columns[2 * k]);
    }
    ISOBIT_UNROLL(8)
    for (int k = 0; k < kRun; ++k) columns[k] = sorted[k];
  }
}

// table[index] for each lane, for indices below kEntries, a power of two. At least kLanes entries
// must be readable. A table that fits in a few registers is quicker to permute than to gather from.
template <int kEntries>
HWY_INLINE Floats look_up(const float* table, Ints indices) {
  if constexpr (kEntries == 1) {
    return repeat(*table);
  } else if constexpr (kEntries > 2 * kLanes || kEmulated) {
    return hn::GatherIndex(kLanesOf<float>, table, indices);
  } else if constexpr (kEntries <= kLanes) {
    return hn::TableLookupLanes(load_floats(table), hn::IndicesFromVec(kLanesOf<float>, indices));
  } else {
    const Ints within = hn::And(indices, repeat(kLanes - 1));
    return hn::IfThenElse(hn::RebindMask(kLanesOf<float>, hn::Eq(indices, within)),
                          look_up<kLanes>(table, within), look_up<kLanes>(table + kLanes, within));
  }
}

}  // namespace isobit::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
