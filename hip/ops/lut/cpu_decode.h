// Vector code: decodes a range of elements on one thread, in units of 16, for any source.
#include <algorithm>

#include "cpu/vector.h"
#include "formats/ggml_blocks.h"
#include "formats/lut_tables.h"
#include "ops/lut/cpu_sources.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::lut::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;
using cpu::Packing;

inline constexpr int kUnit = 16;
inline constexpr int kPrefetchBytes = 2048;
inline constexpr hn::FixedTag<uint8_t, kUnit> kUnitOfBytes;
using UnitOfBytes = hn::Vec<hn::FixedTag<uint8_t, kUnit>>;

// The codes of the unit that starts at element i, whose first byte is given.
template <Packing kPacking>
HWY_INLINE UnitOfBytes nibbles_of_unit(const uint8_t* bytes, int64_t i) {
  const hn::FixedTag<uint16_t, kUnit / 2> halves;
  const UnitOfBytes mask = hn::Set(kUnitOfBytes, 15);
  if constexpr (kPacking == Packing::kNibbleHalves) {
    const auto shifted = hn::ShiftRightSame(load(halves, bytes), static_cast<int>(i & 16) / 4);
    return hn::And(hn::BitCast(kUnitOfBytes, shifted), mask);
  } else {
    const auto pairs = hn::PromoteTo(halves, load(hn::FixedTag<uint8_t, kUnit / 2>(), bytes));
    const auto spread = kPacking == Packing::kLowNibbleFirst
                            ? hn::Or(pairs, hn::ShiftLeft<4>(pairs))
                            : hn::Or(hn::ShiftRight<4>(pairs), hn::ShiftLeft<8>(pairs));
    return hn::And(hn::BitCast(kUnitOfBytes, spread), mask);
  }
}

// The decoders below are made for each block, and write one unit of it at a time.

// A block of nibbles has only sixteen possible results: they are rounded once, and then their low
// and high bytes are picked by code.
template <Packing kPacking, class Out>
class PickResults {
 public:
  ISOBIT_STEP PickResults(const float* table, float scale) {
    uint16_t results[16];
    ISOBIT_UNROLL(4)
    for (int k = 0; k < 16; k += kLanes) {
      store(results + k, round_to<Out>(hn::Mul(load_floats(table + k), repeat(scale))));
    }
    constexpr uint8_t kLowsFirst[kUnit] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
    const hn::FixedTag<uint64_t, 2> halves;
    const UnitOfBytes order = load(kUnitOfBytes, kLowsFirst);
    const auto first =
        hn::BitCast(halves, hn::TableLookupBytes(load(kUnitOfBytes, results), order));
    const auto second =
        hn::BitCast(halves, hn::TableLookupBytes(load(kUnitOfBytes, results + 8), order));
    low_ = hn::BitCast(kUnitOfBytes, hn::InterleaveLower(halves, first, second));
    high_ = hn::BitCast(kUnitOfBytes, hn::InterleaveUpper(halves, first, second));
  }

  ISOBIT_STEP void write(const uint8_t* bytes, int64_t i, uint8_t* out) const {
    const UnitOfBytes codes = nibbles_of_unit<kPacking>(bytes, i);
    const UnitOfBytes low = hn::TableLookupBytes(low_, codes);
    const UnitOfBytes high = hn::TableLookupBytes(high_, codes);
    store(out, hn::InterleaveLower(kUnitOfBytes, low, high));
    store(out + 16, hn::InterleaveUpper(kUnitOfBytes, low, high));
  }

 private:
  UnitOfBytes low_;
  UnitOfBytes high_;
};

template <Packing kPacking, class Out>
class MultiplyEntries {
 public:
  HWY_INLINE MultiplyEntries(const float* table, float scale) : table_(table), scale_(scale) {}

  ISOBIT_STEP void write(const uint8_t* bytes, int64_t i, uint8_t* out) const {
    uint8_t nibbles[kUnit];
    if constexpr (kPacking < Packing::kBytes) {
      store(nibbles, nibbles_of_unit<kPacking>(bytes, i));
      bytes = nibbles;
    }
    ISOBIT_UNROLL(4)
    for (int k = 0; k < kUnit; k += kLanes) {
      store(out + k * sizeof(typename Out::Bits), round_to<Out>(values(bytes + k)));
    }
  }

 private:
  HWY_INLINE Floats values(const uint8_t* codes) const {
    if constexpr (kPacking == Packing::kInt8) {
      const Ints whole = hn::PromoteTo(kLanesOf<int32_t>, load(kLanesOf<int8_t>, codes));
      return hn::Mul(hn::Mul(hn::ConvertTo(kLanesOf<float>, whole), repeat(scale_)),
                     repeat(kInt8Step));
    } else {
      constexpr int kEntries = kPacking == Packing::kBytes ? 256 : 16;
      const Ints indices = hn::PromoteTo(kLanesOf<int32_t>, load(kLanesOf<uint8_t>, codes));
      return hn::Mul(look_up<kEntries>(table_, indices), repeat(scale_));
    }
  }

  const float* table_;
  float scale_;
};

template <Packing kPacking, class Out>
using Decoder = std::conditional_t<(kPacking < Packing::kBytes && sizeof(typename Out::Bits) == 2),
                                   PickResults<kPacking, Out>, MultiplyEntries<kPacking, Out>>;

// Elements [begin, end) of one unit and block, through copies: the rest of the unit may not exist.
template <class Out, class Source>
HWY_NOINLINE void decode_part(const Source& source, float scale, int64_t begin, int64_t end,
                              uint8_t* out) {
  constexpr int64_t kSize = sizeof(typename Out::Bits);
  const int64_t unit = begin & -kUnit;
  const uint8_t* first = source.byte_of(begin);
  uint8_t bytes[kUnit] = {};
  uint8_t results[kUnit * kSize];
  std::memcpy(bytes + (first - source.byte_of(unit)), first, source.byte_of(end - 1) + 1 - first);
  Decoder<Source::kPacking, Out>(source.table, scale).write(bytes, unit, results);
  std::memcpy(out, results + (begin - unit) * kSize, (end - begin) * kSize);
}

// Elements [begin, end). `first_out` is where element `begin` goes.
template <class Out, class Source>
void decode(const Source& given, int64_t begin, int64_t end, void* first_out) {
  constexpr int64_t kSize = sizeof(typename Out::Bits);
  // The two units of a block of halves have the same bytes.
  constexpr int kUnitBytes = Source::kPacking == Packing::kNibbleHalves ? 0
                             : Source::kPacking < Packing::kBytes       ? kUnit / 2
                                                                        : kUnit;
  auto* out = static_cast<uint8_t*>(first_out);
  const Source source = given;  // The compiler can see that no store changes a copy.
  for (int64_t i = begin, block = begin / source.block_size; i < end; ++block) {
    const int64_t stop = std::min(end, (block + 1) * source.block_size);
    const float scale = source.scale(block);
    if (HWY_UNLIKELY(i % kUnit != 0)) {
      const int64_t next = std::min(stop, (i + kUnit) & -kUnit);
      decode_part<Out>(given, scale, i, next, out);
      out += (next - i) * kSize;
      i = next;
    }
    const Decoder<Source::kPacking, Out> decoder(source.table, scale);
    const uint8_t* bytes = source.byte_of(i);
    for (; i + kUnit <= stop; i += kUnit, out += kUnit * kSize, bytes += kUnitBytes) {
      prefetch(out, kPrefetchBytes);
      decoder.write(bytes, i, out);
    }
    if (HWY_UNLIKELY(i < stop)) {
      decode_part<Out>(given, scale, i, stop, out);
      out += (stop - i) * kSize;
      i = stop;
    }
  }
}

// Elements [begin, end) of the output, for one of ggml's types of whole numbers.
template <class Out>
void decode_integers(const isobit_ggml_dequantize_args& args, int64_t begin, int64_t end) {
  constexpr int kRun = ggml::Run::kValues;
  using Bits = typename Out::Bits;
  while (begin < end) {
    const ggml::Run run(args.type, args.blocks, args.first + begin);
    uint32_t codes[kRun / 4];
    ISOBIT_UNROLL(8)
    for (int k = 0; k < kRun; k += 4) codes[k / 4] = run.four_codes(k);
    const int64_t skipped = (args.first + begin) % kRun;
    const int64_t count = std::min(kRun - skipped, end - begin);
    char* out = static_cast<char*>(args.out) + begin * sizeof(Bits);
    Bits whole_run[kRun];
    char* to = count == kRun ? out : reinterpret_cast<char*>(whole_run);
    for (int k = 0; k < kRun; k += kLanes) {
      const Ints code = hn::PromoteTo(kLanesOf<int32_t>, load(kLanesOf<uint8_t>, &codes[k / 4]));
      const Floats entry = hn::ConvertTo(kLanesOf<float>, hn::Sub(code, repeat(run.zero())));
      const Floats value = hn::Add(hn::Mul(entry, repeat(run.scale(k))), repeat(run.offset()));
      store(to + k * sizeof(Bits), round_to<Out>(value));
    }
    if (count != kRun) std::memcpy(out, whole_run + skipped, count * sizeof(Bits));
    begin += count;
  }
}

}  // namespace isobit::lut::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
