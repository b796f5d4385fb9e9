// Takes chunks of floats to the grid on the CPU. This is vector code: see cpu/vector.h.
#if defined(ISOBIT_FORMATS_ROUNDED_CPU_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_FORMATS_ROUNDED_CPU_H
#undef ISOBIT_FORMATS_ROUNDED_CPU_H
#else
#define ISOBIT_FORMATS_ROUNDED_CPU_H
#endif

#include "cpu/rows.h"
#include "formats/rounded_slots.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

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

// Writes a chunk of a row to y, to the rounded form or to both. It has `count` values, and
// finish_row must follow the row's last.
inline void write_results(Chunk& values, int count, const numerics::Rows& y, int64_t index,
                          const RoundedOutput& to, int chunk, int32_t slot) {
  if (!to.is_wanted()) return store_piece(values.data(), count, y, index);
  store_and_keep_piece(values.data(), count, y, index);
  std::fill(values.begin() + count, values.end(), 0.F);
  const float step = *to.ratio(chunk, slot) = step_of(values);
  write_chunk(values, step, slot % kSlabRows, *to.slab(chunk, slot),
              to.terms == 2 ? to.slab(to.chunks + chunk, slot) : nullptr);
}

// The last of the `rows` rows sees to the slots after it.
inline void finish_row(const RoundedOutput& to, int32_t slot, int32_t rows) {
  if (!to.is_wanted()) return;
  const float unit = unit_of(to.chunks, [&](int chunk) { return *to.ratio(chunk, slot); });
  steps_to_ratios(to, to.chunks, slot, unit);
  if (slot + 1 < rows) return;
  for (int32_t rest = rows; rest < to.slots; ++rest) clear_slot(to, rest);
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
