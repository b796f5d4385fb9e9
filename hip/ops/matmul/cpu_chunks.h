// Vector code: a tile's records against chunks of x, with an output in each lane.
//
// A rounded value is 256 upper + lowest, and a weight is 256 high + low. The documented sum is then
// high.upper + (low.upper + high.lowest + 128) / 256, rounded down: three 16-bit dot products.
#include <span>

#include "cpu/vector.h"
#include "ops/matmul/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::matmul::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Two 16-bit values for each lane.
using Pairs = hn::Vec<hn::ScalableTag<int16_t>>;
using Bytes = hn::Vec<hn::ScalableTag<int8_t>>;

inline constexpr int kParts = kTileOutputs / kLanes;

template <int kChunk>
struct DecodedRecord {
  Pairs high[kChunk / 2][kParts];
  Pairs low[kChunk / 2][kParts];
  Floats scales[kParts];
};

// The scales of kLanes outputs. `zeros` gets what is taken from each one's high bytes, four times.
ISOBIT_STEP Floats read_scales(const Weight& weight, const uint8_t* stored, int first,
                               Bytes& zeros) {
  zeros = repeat<int8_t>(0);
  if (weight.coding == Coding::kNarrowTable) {
    return weight.has_f16_scales() ? load_widened<numerics::F16>(stored + 2 * first)
                                   : load_widened<numerics::BF16>(stored + 2 * first);
  }
  const Words bits = load(kLanesOf<uint32_t>, stored + 4 * first);
  const Words zero = hn::And(bits, repeat(weight.coding == Coding::kZeroPoint ? 15U : 0U));
  zeros = hn::BitCast(kRegisterOf<int8_t>, hn::Mul(zero, repeat(0x08080808U)));
  return hn::BitCast(kLanesOf<float>, hn::Sub(bits, zero));
}

// Bytes 0 and 2 of each lane, and bytes 1 and 3.
ISOBIT_STEP void split_bytes(Bytes bytes, Pairs& even, Pairs& odd) {
  const auto halves = hn::BitCast(kRegisterOf<uint16_t>, bytes);
  even = hn::ShiftRight<8>(hn::BitCast(kRegisterOf<int16_t>, hn::ShiftLeft<8>(halves)));
  odd = hn::ShiftRight<8>(hn::BitCast(kRegisterOf<int16_t>, halves));
}

template <int kChunk>
ISOBIT_STEP void decode(const Weight& weight, const Header& table, const uint8_t* record,
                        DecodedRecord<kChunk>& decoded) {
  const Bytes highs = hn::LoadDup128(kRegisterOf<int8_t>, table.high);
  const Bytes lows = hn::LoadDup128(kRegisterOf<int8_t>, table.low);
  for (int part = 0; part < kParts; ++part) {
    Bytes zeros;
    decoded.scales[part] = read_scales(weight, record + code_bytes(kChunk), part * kLanes, zeros);
    Floats columns[kChunk / 8];
    load_columns(record + part * kLanes * kChunk / 2, columns);
    for (int word = 0; word < kChunk / 8; ++word) {
      Words nibbles = hn::BitCast(kLanesOf<uint32_t>, columns[word]);
      ISOBIT_UNROLL(2)
      for (int pair = 4 * word; pair < 4 * word + 2; ++pair, nibbles = hn::ShiftRight<4>(nibbles)) {
        const Bytes codes = hn::BitCast(kRegisterOf<int8_t>, hn::And(nibbles, repeat(0x0f0f0f0fU)));
        split_bytes(hn::Sub(hn::TableLookupBytes(highs, codes), zeros), decoded.high[pair][part],
                    decoded.high[pair + 2][part]);
        split_bytes(hn::TableLookupBytes(lows, codes), decoded.low[pair][part],
                    decoded.low[pair + 2][part]);
      }
    }
  }
}

// For each lane, an exact sum of the products of pairs.
class DotProducts {
 public:
  HWY_INLINE DotProducts() : first_(repeat(0)), second_(repeat(0)) {}

  HWY_INLINE void add(Pairs a, Pairs b) {
    first_ = hn::ReorderWidenMulAccumulate(kLanesOf<int32_t>, a, b, first_, second_);
  }
  [[nodiscard]] HWY_INLINE Ints sums() const { return hn::RearrangeToOddPlusEven(first_, second_); }

 private:
  Ints first_;
  Ints second_;
};

HWY_INLINE Pairs repeat_pair(const int16_t* values, int pair) {
  return hn::BitCast(kRegisterOf<int16_t>, repeat(load_unaligned<int32_t>(values, pair)));
}

template <int kChunk>
ISOBIT_STEP void accumulate(const DecodedRecord<kChunk>& weights, const RoundedChunk<kChunk>& x,
                            TileFloats& sums) {
  int16_t wide_lowest[kChunk];
  for (int k = 0; k < kChunk; k += 2 * kLanes) {
    const hn::Rebind<int8_t, hn::DFromV<Pairs>> narrow;
    store(wide_lowest + k, hn::PromoteTo(kRegisterOf<int16_t>, load(narrow, &x.lowest[k])));
  }
  DotProducts whole[kParts];
  DotProducts fraction[kParts];
  ISOBIT_UNROLL(2)
  for (int pair = 0; pair < kChunk / 2; ++pair) {
    const Pairs upper = repeat_pair(x.upper.data(), pair);
    const Pairs lowest = repeat_pair(wide_lowest, pair);
    ISOBIT_UNROLL(4)
    for (int part = 0; part < kParts; ++part) {
      whole[part].add(weights.high[pair][part], upper);
      fraction[part].add(weights.low[pair][part], upper);
      fraction[part].add(weights.high[pair][part], lowest);
    }
  }
  ISOBIT_UNROLL(4)
  for (int part = 0; part < kParts; ++part) {
    const Ints carried = hn::ShiftRight<8>(hn::Add(fraction[part].sums(), repeat(128)));
    const Floats sum = hn::ConvertTo(kLanesOf<float>, hn::Add(whole[part].sums(), carried));
    float* own = &sums[part * kLanes];
    store(own, fused_multiply_add(hn::Mul(sum, repeat(x.scale)), weights.scales[part],
                                  load_floats(own)));
  }
}

// Adds each record of a tile, from its first, to sums[i] for rows[i].
template <int kChunk>
void sum_segments(const Product& product, const Header& table, const uint8_t* record,
                  std::span<const int64_t> rows, SegmentSums* sums) {
  const Weight& weight = product.weight;
  DecodedRecord<kChunk> decoded;
  for (int segment = 0, chunk = 0; segment < product.segments(); ++segment) {
    const auto end = static_cast<int>(segment_start(segment + 1, weight.chunks, product.shards));
    for (; chunk < end; ++chunk, record += record_bytes(weight.coding, kChunk)) {
      decode(weight, table, record, decoded);
      for (size_t i = 0; i < rows.size(); ++i) {
        accumulate(decoded, rounded<kChunk>(product, rows[i], chunk), sums[i][segment]);
      }
    }
  }
}

}  // namespace isobit::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
