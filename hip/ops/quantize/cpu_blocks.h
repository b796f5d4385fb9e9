// Vector code: quantizes whole blocks, two vectors of elements at a time.
#include "cpu/vector.h"
#include "ops/quantize/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::quantize::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;
using cpu::Job;
using cpu::Ladder;

// Only a job of f32 values and 256 entries has an offset.
template <class Format, int kEntries>
HWY_INLINE Floats load_elements(const char* address, float offset) {
  const Floats values = load_widened<Format>(address);
  constexpr bool kHasOffset = std::is_same_v<Format, numerics::F32> && kEntries == 256;
  return kHasOffset ? hn::Sub(values, repeat(offset)) : values;
}

// As bits. Magnitudes have the order of their bits in every format, with NaNs on top.
template <class Format, int kEntries>
ISOBIT_STEP uint32_t largest_magnitude(const char* block, int64_t bytes, float offset) {
  if constexpr (std::is_same_v<Format, numerics::F32>) {
    Ints largest = repeat(0);
    for (int64_t i = 0; i < bytes; i += sizeof(Ints)) {
      const Floats magnitudes = hn::Abs(load_elements<Format, kEntries>(block + i, offset));
      largest = hn::Max(largest, hn::BitCast(kLanesOf<int32_t>, magnitudes));
    }
    return hn::GetLane(hn::MaxOfLanes(kLanesOf<int32_t>, largest));
  } else {
    auto pairs = repeat<int16_t>(0);
    for (int64_t i = 0; i < bytes; i += sizeof(Ints)) {
      pairs =
          hn::Max(pairs, hn::And(load(kRegisterOf<int16_t>, block + i), repeat<int16_t>(0x7fff)));
    }
    const auto largest = hn::GetLane(hn::MaxOfLanes(kRegisterOf<int16_t>, pairs));
    return numerics::bits_of(Format::widen(static_cast<uint16_t>(largest)));
  }
}

template <int kEntries>
HWY_INLINE Ints bisect(const float* tree, Floats values) {
  if constexpr (kEntries == 1) {
    return repeat(0);
  } else {
    const Ints coarse = bisect<kEntries / 2>(tree, values);
    const auto above = hn::Gt(values, look_up<kEntries / 2>(tree + kEntries / 2, coarse));
    return hn::Sub(hn::Add(coarse, coarse),
                   hn::BitCast(kLanesOf<int32_t>, hn::VecFromMask(kLanesOf<float>, above)));
  }
}

// How many bounds each value is above.
template <int kEntries>
ISOBIT_STEP Ints positions(const float* tree, Floats values) {
  return bisect<kEntries>(tree, values);
}

// Of 2 kLanes elements, so that two that share a byte share a lane.
template <class Format, int kEntries>
HWY_INLINE void load_even_and_odd(const char* address, float offset, Floats& even, Floats& odd) {
  if constexpr (std::is_same_v<Format, numerics::BF16>) {
    const Words pairs = load(kLanesOf<uint32_t>, address);
    even = hn::BitCast(kLanesOf<float>, hn::ShiftLeft<16>(pairs));
    odd = hn::BitCast(kLanesOf<float>, hn::And(pairs, repeat(0xffff0000U)));
  } else {
    const Floats first = load_elements<Format, kEntries>(address, offset);
    const Floats second =
        load_elements<Format, kEntries>(address + kLanes * sizeof(typename Format::Bits), offset);
    even = hn::ConcatEven(kLanesOf<float>, second, first);
    odd = hn::ConcatOdd(kLanesOf<float>, second, first);
  }
}

template <int kEntries>
ISOBIT_STEP void store_codes(const Ladder& ladder, Ints even, Ints odd, uint8_t* out) {
  if constexpr (kEntries == 16) {
    // Only each lane's lowest byte is kept.
    const auto low = hn::LoadDup128(kRegisterOf<uint8_t>, ladder.codes.data());
    const auto high = hn::ShiftLeft<4>(hn::BitCast(kLanesOf<uint32_t>, low));
    const Ints both = hn::Or(hn::TableLookupBytes(high, even), hn::TableLookupBytes(low, odd));
    store(out, hn::TruncateTo(kLanesOf<uint8_t>, hn::BitCast(kLanesOf<uint32_t>, both)));
  } else {
    int32_t found[2][kLanes];
    store(found[0], even);
    store(found[1], odd);
    for (int k = 0; k < 2 * kLanes; ++k) out[k] = ladder.codes[found[k % 2][k / 2]];
  }
}

template <class Format, int kEntries>
void quantize_blocks(const Job& job, int64_t begin, int64_t end) {
  constexpr int64_t kSize = sizeof(typename Format::Bits);
  constexpr int64_t kPerByte = kEntries == 16 ? 2 : 1;
  // The compiler can see that no store changes these copies.
  const Ladder ladder = job.ladder;
  const int64_t size = job.block_size;
  const float offset = job.offset;
  const float* tree = ladder.tree.data();
  const uint8_t of_zero = ladder.codes[hn::GetLane(positions<kEntries>(tree, repeat(0.F)))];
  for (int64_t block = begin; block < end; ++block) {
    const char* x = static_cast<const char*>(job.x) + block * size * kSize;
    uint8_t* out = job.codes + block * (size / kPerByte);
    const float reciprocal =
        job.set_scale(block, largest_magnitude<Format, kEntries>(x, size * kSize, offset));
    if (reciprocal == 0) {
      std::memset(out, of_zero * (kPerByte == 2 ? 0x11 : 1), size / kPerByte);
      continue;
    }
    for (int64_t i = 0; i < size; i += 2 * kLanes, out += 2 * kLanes / kPerByte) {
      Floats even;
      Floats odd;
      load_even_and_odd<Format, kEntries>(x + i * kSize, offset, even, odd);
      store_codes<kEntries>(ladder, positions<kEntries>(tree, hn::Mul(even, repeat(reciprocal))),
                            positions<kEntries>(tree, hn::Mul(odd, repeat(reciprocal))), out);
    }
  }
}

}  // namespace isobit::quantize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
