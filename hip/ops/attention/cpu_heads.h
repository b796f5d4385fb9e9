// One head of one token on the CPU: its norm, its turn, and its way onto the grid.
#if defined(ISOBIT_ATTENTION_CPU_HEADS_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_ATTENTION_CPU_HEADS_H
#undef ISOBIT_ATTENTION_CPU_HEADS_H
#else
#define ISOBIT_ATTENTION_CPU_HEADS_H
#endif

#include "cpu/rows.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

class Head {
 public:
  Head(const void* from, isobit_dtype dtype, int width) : dtype_(dtype), width_(width) {
    read(from, dtype);
  }

  [[nodiscard]] float operator[](int i) const { return values_[i]; }

  void write(void* to, isobit_dtype dtype) const {
    store_piece(values_, width_, numerics::Rows::of(to, dtype), 0);
  }

  void normalise(const Norm& norm) {
    if (norm.weight == nullptr) return;
    float sums[kMostWidth / kRun] = {};
    for (int i = 0; i < width_; i += kRun) sums[i / kRun] = numerics::squares_of_run(values_ + i);
    for (ptrdiff_t count = kMostWidth / kRun / 2; count > 0; count /= 2) {
      for (ptrdiff_t i = 0; i < count; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
    }
    const float inverse = numerics::inverse_rms(sums[0], width_, norm.eps);
    const Head weight(norm.weight, norm.dtype, width_);
    for (int i = 0; i < width_; ++i) {
      values_[i] = numerics::rms_normed(values_[i], inverse, weight[i], norm.offset);
    }
    round_to_type(dtype_);
  }

  void turn(const Rope& rope, const numerics::SinCos* rotations) {
    if (rope.pairs == 0) return;
    for (int pair = 0; pair < rope.pairs; ++pair) {
      const int i = rope.interleaved ? 2 * pair : pair;
      const float first = values_[i];
      float& second = values_[rope.partner_of(i)];
      values_[i] = numerics::rotated_first(first, second, rotations[pair]);
      second = numerics::rotated_second(first, second, rotations[pair]);
    }
    round_to_type(dtype_);
  }

  // These leave values that f16 must still round.
  Rounding scale_by_length() {
    const numerics::ChunkGauge gauge(peak());
    const Floats origin = repeat(numerics::kWholeOrigin);
    Floats squares = repeat(0.F);
    for (int i = 0; i < width_; i += kLanes) {
      const Floats coarse = hn::Sub(
          fused_multiply_add(load_floats(values_ + i), repeat(gauge.gain()), origin), origin);
      squares = fused_multiply_add(coarse, coarse, squares);
    }
    const float exact_sum = hn::GetLane(hn::SumOfLanes(kLanesOf<float>, squares));
    return scale(Rounding::by_length(gauge.step(exact_sum, kLengthSlack)));
  }
  Rounding scale_by_peak() { return scale(Rounding::by_peak(peak())); }

  void round_to_type(isobit_dtype dtype) {
    float bits[kMostWidth];
    write(bits, dtype);
    read(bits, dtype);
  }

 private:
  void read(const void* from, isobit_dtype dtype) {
    load_piece(numerics::Rows::of(from, dtype), 0, width_, values_);
  }

  [[nodiscard]] uint32_t peak() const {
    Ints most = repeat(0);
    for (int i = 0; i < width_; i += kLanes) {
      most = hn::Max(most, hn::And(load(kLanesOf<int32_t>, values_ + i), repeat(0x7fffffff)));
    }
    return hn::GetLane(hn::MaxOfLanes(kLanesOf<int32_t>, most));
  }

  Rounding scale(Rounding rounding) {
    for (int i = 0; i < width_; ++i) values_[i] = rounding.scaled(values_[i]);
    return rounding;
  }

  isobit_dtype dtype_;
  int width_;
  float values_[kMostWidth];  // Zeros fill the last vector.
};

inline void append_token(const Append& work, int32_t token) {
  const Cache& cache = work.cache;
  numerics::SinCos rotations[kMostWidth / 2];
  for (int pair = 0; pair < work.rope.pairs; ++pair) {
    rotations[pair] =
        numerics::rotation_of(work.rope.positions[token], work.rope.inv_freq[pair], work.rope.gain);
  }
  for (int32_t head = 0; head < work.query_heads; ++head) {
    Head query(work.q.at(token, head), work.q.dtype, cache.width());
    query.normalise(work.q_norm);
    query.turn(work.rope, rotations);
    query.write(work.q_out.at(token, head), work.q_out.dtype);
  }
  for (int32_t head = 0; head < cache.heads.value(); ++head) {
    const Place place = work.place(token, head);
    if (place.run == Place::kNone) return;
    Head key(work.k.at(token, head), work.k.dtype, cache.width());
    Head value(work.v.at(token, head), work.v.dtype, cache.value_width());
    key.normalise(work.k_norm);
    key.turn(work.rope, rotations);
    store_unaligned(place.steps, 0, Steps::of(key.scale_by_length(), value.scale_by_peak()));
    key.write(cache.run(place.run), ISOBIT_F16);
    value.write(cache.run(place.run + cache.key_runs), ISOBIT_F16);
  }
}

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
