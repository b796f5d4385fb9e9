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

inline void place_pairs(const uint16_t* halves, int row, Slab& slab) {
  uint32_t words[kPairs][kQuarters];
  for (int pair = 0; pair < kPairs; pair += kLanes) {
    const auto quarter = [&](int q) HWY_ATTR {
      return load(kLanesOf<uint32_t>, halves + q * kQuarterInputs + 2 * pair);
    };
    hn::StoreInterleaved4(quarter(0), quarter(1), quarter(2), quarter(3), kLanesOf<uint32_t>,
                          words[pair]);
  }
  for (int pair = 0; pair < kPairs; ++pair)
    std::memcpy(slab.word[pair][row], words[pair], sizeof words[0]);
}

// Writes the first term, and the second unless its slab is null.
inline void write_chunk(const Chunk& values, float step, int row, Slab& first, Slab* second) {
  uint16_t halves[2][kChunk];
  if (!numerics::is_usable(step)) std::memset(halves, 0, sizeof halves);
  const auto gain = repeat(1 / step);
  for (int k = 0; k < kChunk && numerics::is_usable(step); k += kLanes) {
    const auto scaled = hn::Mul(hn::Mul(load_floats(&values[k]), gain), repeat(numerics::kGridOne));
    store(&halves[0][k], round_to<numerics::F16>(scaled));
    if (second == nullptr) continue;
    const auto rest = hn::Sub(scaled, load_widened<numerics::F16>(&halves[0][k]));
    store(&halves[1][k],
          round_to<numerics::F16>(hn::Mul(rest, repeat(float{numerics::kSecondTermGain}))));
  }
  place_pairs(halves[0], row, first);
  if (second != nullptr) place_pairs(halves[1], row, *second);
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
