// What both ways to attend on the CPU share: a tile, and the first and last steps of a query.
#if defined(ISOBIT_ATTENTION_CPU_TILE_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_ATTENTION_CPU_TILE_H
#undef ISOBIT_ATTENTION_CPU_TILE_H
#else
#define ISOBIT_ATTENTION_CPU_TILE_H
#endif

#include "ops/attention/cpu_heads.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

class CachedTile {
 public:
  CachedTile(const Attend& work, const Item& item) : work_(work), item_(item) {}

  // Gives the keys to work on. Those that no query sees add exactly nothing, so whole multiples of
  // them are left out.
  Range open(int32_t tile, int32_t multiple) {
    const Range seen = item_.keys.within({tile * kTileKeys, (tile + 1) * kTileKeys});
    const Range keys{seen.begin / multiple * multiple, ceil_div(seen.end, multiple) * multiple};
    count_ = keys.size();
    for (int key = 0; key < count_; ++key) {
      const bool is_seen = item_.keys.has(keys.begin + key);
      const Place place =
          is_seen ? item_.sequence.place(work_, keys.begin + key, item_.key_head) : Place{};
      runs_[key] = place.run;
      key_steps[key] = place.steps == nullptr ? kNaN : place.steps[0];
      value_steps[key] = place.steps == nullptr ? 0 : place.steps[1];
    }
    return keys;
  }

  // Dense rows. Each call replaces those of the last.
  const float* widen_keys() { return widen(0, work_.cache.width()); }
  const float* widen_values() { return widen(work_.cache.key_runs, work_.cache.value_width()); }

  float key_steps[kTileKeys];
  float value_steps[kTileKeys];

 private:
  const float* widen(int first_run, ptrdiff_t width) {
    constexpr int kAhead = 4;
    for (int key = 0; key < count_; ++key) {
      if (key + kAhead < count_) {
        const uintptr_t later = uintptr_t{runs_[key + kAhead] + first_run} * kRunBytes;
        for (int byte = 0; byte < 2 * width; byte += 64) prefetch(work_.cache.data, later + byte);
      }
      float* to = operand_ + key * width;
      if (runs_[key] == Place::kNone) {
        std::fill_n(to, width, 0.F);
      } else {
        simd::HWY_NAMESPACE::widen_values<numerics::F16>(work_.cache.run(runs_[key] + first_run),
                                                         width, to);
      }
    }
    return operand_;
  }

  alignas(64) float operand_[kTileKeys * kMostWidth + kLanes];
  uint32_t runs_[kTileKeys];
  int count_ = 0;
  const Attend& work_;
  const Item& item_;
};

inline Head round_query(const Attend& work, const Query& query, float& gain) {
  Head head(work.q.at(query.token, query.head), work.q.dtype, work.cache.width());
  gain = work.scoring.gain(head.scale_by_length().step);
  head.round_to_type(ISOBIT_F16);
  return head;
}

HWY_INLINE Floats masses_at(Floats depth) {
  const Floats one = repeat(1.F);
  const Floats origin = repeat(numerics::kWholeOrigin);
  const Floats octaves = repeat(-kOctaves);
  depth = hn::IfThenElseZero(hn::Gt(depth, repeat(0.F)),
                             hn::IfThenElse(hn::Lt(depth, one), depth, one));
  const Floats shifted = fused_multiply_add(depth, octaves, origin);
  const Floats f = fused_multiply_add(depth, octaves, hn::Sub(origin, shifted));
  Floats power = fused_multiply_add(repeat(kExp2Term3), f, repeat(kExp2Term2));
  power = fused_multiply_add(power, f, repeat(kExp2Term1));
  power = fused_multiply_add(power, f, repeat(kExp2Term0));
  const Words exponent = hn::ShiftLeft<23>(hn::BitCast(kLanesOf<uint32_t>, shifted));
  return hn::BitCast(kLanesOf<float>, hn::Add(hn::BitCast(kLanesOf<uint32_t>, power), exponent));
}

// A NaN stays.
template <class Mask>
HWY_INLINE Floats raise_peaks(Floats peaks, Floats scores, Mask seen) {
  return hn::IfThenElse(hn::And(seen, hn::Or(hn::Gt(scores, peaks), hn::IsNaN(scores))), scores,
                        peaks);
}

HWY_INLINE void put_on_grid(float* weights, Floats gains) {
  uint16_t halves[kLanes];
  store(halves, round_to<numerics::F16>(hn::Mul(load_floats(weights), gains)));
  store(weights, load_widened<numerics::F16>(halves));
}

inline void write_output(const Attend& work, const Item& item, int row, const Progress& progress,
                         const float* totals, ptrdiff_t stride) {
  const int columns = work.cache.value_width();
  const Query query = item.query(work, row);
  const Ending ending = item.sequence.ending(work, query.token, query.head, progress);
  float out[kMostWidth] = {};
  for (int d = 0; d < columns; ++d) out[d] = ending.output(totals[d * stride]);
  Head(out, ISOBIT_F32, columns).write(work.out.at(query.token, query.head), work.out.dtype);
}

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
