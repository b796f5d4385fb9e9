// Takes a chunk of floats to the grid on the CPU, as quarter.h does in a kernel.
#include <algorithm>

#include "cpu/vector.h"
#include "ops/linear/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

inline void load_chunk(const FloatRows& rows, int64_t row, int chunk, Chunk& values) {
  const int32_t first = chunk * kChunk;
  const int32_t count = row < 0 ? 0 : std::min(kChunk, rows.inputs - first);
  if (count < kChunk) values.fill(0);
  if (count == 0) return;
  const int64_t start = row * rows.stride;
  if (rows.order != nullptr) {
    for (int k = 0; k < count; ++k) {
      const int32_t input = rows.input_of(first + k);
      values[k] = input < 0 ? 0 : numerics::load_float(rows.start, rows.dtype, start + input);
    }
    return;
  }
  const void* from =
      static_cast<const char*>(rows.start) + (start + first) * numerics::float_bytes(rows.dtype);
  if (rows.dtype == ISOBIT_F32) widen_values<numerics::F32>(from, count, values.data());
  if (rows.dtype == ISOBIT_F16) widen_values<numerics::F16>(from, count, values.data());
  if (rows.dtype == ISOBIT_BF16) widen_values<numerics::BF16>(from, count, values.data());
}

// The squares are whole numbers with an exact sum, and so are a power of two's products.
inline float step_of(const Chunk& values) {
  Ints peak = repeat(0);
  for (int k = 0; k < kChunk; k += kLanes) {
    peak = hn::Max(peak, hn::And(load(kLanesOf<int32_t>, &values[k]), repeat(0x7fffffff)));
  }
  const numerics::ChunkGauge gauge(hn::GetLane(hn::MaxOfLanes(kLanesOf<int32_t>, peak)));
  const auto origin = repeat(numerics::kWholeOrigin);
  auto squares = repeat(0.0F);
  for (int k = 0; k < kChunk; k += kLanes) {
    const auto scaled = hn::Mul(load_floats(&values[k]), repeat(gauge.gain()));
    const auto coarse = hn::Sub(hn::Add(scaled, origin), origin);
    squares = hn::Add(squares, hn::Mul(coarse, coarse));
  }
  return gauge.step(hn::GetLane(hn::SumOfLanes(kLanesOf<float>, squares)));
}

// Writes the first term, and the second unless its slab is null.
inline void write_chunk(const Chunk& values, float step, int row, Slab& first, Slab* second) {
  uint16_t halves[2][kChunk] = {};
  const auto gain = repeat(1 / step);
  for (int k = 0; k < kChunk && numerics::is_usable(step); k += kLanes) {
    const auto scaled = hn::Mul(hn::Mul(load_floats(&values[k]), gain), repeat(numerics::kGridOne));
    store(&halves[0][k], round_to<numerics::F16>(scaled));
    if (second == nullptr) continue;
    const auto rest = hn::Sub(scaled, load_widened<numerics::F16>(&halves[0][k]));
    store(&halves[1][k],
          round_to<numerics::F16>(hn::Mul(rest, repeat(float{numerics::kSecondTermGain}))));
  }
  for (int pair = 0; pair < kChunk / 2; ++pair) {
    first.word[pair % kPairs][row][pair / kPairs] = load_unaligned<uint32_t>(halves[0], pair);
    if (second == nullptr) continue;
    second->word[pair % kPairs][row][pair / kPairs] = load_unaligned<uint32_t>(halves[1], pair);
  }
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
