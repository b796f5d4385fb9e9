// `rope` on the CPU, a token at a time. Each element is fma(itself, cos, its partner * sin), with
// the sine negated for the first of a pair.
#include <cstring>

#include "cpu/rows.h"
#include "ops/rope/operators.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::rotary::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

// One float for each element that turns, and room for a vector to pass the end.
using PerElement = float[kMostWidth + 2 * kLanes];

// Flattened, so that each fma is this target's instruction.
HWY_FLATTEN inline void work_out_rotations(const Turning& work, int32_t token, PerElement& cosines,
                                           PerElement& sines) {
  for (int32_t pair = 0; pair < work.pairs; ++pair) {
    const numerics::SinCos rotation = work.rotation(token, pair);
    const int32_t first = work.interleaved ? 2 * pair : pair;
    const int32_t second = first + (work.interleaved ? 1 : work.pairs);
    cosines[first] = cosines[second] = rotation.cos;
    sines[first] = -rotation.sin;
    sines[second] = rotation.sin;
  }
  store(cosines + 2 * work.pairs, repeat(0.F));
  store(sines + 2 * work.pairs, repeat(0.F));
}

inline void turn_head(const Turning& work, int64_t from, int64_t to, const PerElement& cosines,
                      const PerElement& sines) {
  const int32_t count = 2 * work.pairs;
  alignas(64) PerElement x;
  alignas(64) PerElement y;
  load_piece(work.x, from, count, x);
  store(x + count, repeat(0.F));
  store(y + count, repeat(0.F));
  const auto turn = [&](int32_t k, Floats partner) HWY_ATTR {
    store(y + k, fused_multiply_add(load_floats(x + k), load_floats(cosines + k),
                                    hn::Mul(partner, load_floats(sines + k))));
  };
  if (work.interleaved) {
    for (int32_t k = 0; k < count; k += kLanes) {
      turn(k, hn::Reverse2(kLanesOf<float>, load_floats(x + k)));
    }
  } else {  // The second half overwrites what the first wrote past its end.
    for (int32_t k = 0; k < work.pairs; k += kLanes) turn(k, load_floats(x + k + work.pairs));
    for (int32_t k = 0; k < work.pairs; k += kLanes) turn(k + work.pairs, load_floats(x + k));
  }
  store_piece(y, count, work.y, to);
  std::memcpy(work.y.at(to + count), work.x.at(from + count),
              static_cast<size_t>(work.copied()) * work.x.size());
}

inline void turn_tokens(const Turning& work, int64_t begin, int64_t end) {
  for (auto token = static_cast<int32_t>(begin); token < end; ++token) {
    alignas(64) PerElement cosines;
    alignas(64) PerElement sines;
    work_out_rotations(work, token, cosines, sines);
    for (int32_t head = 0; head < work.heads; ++head) {
      turn_head(work, work.x.start_of(token, head), work.y.start_of(token, head), cosines, sines);
    }
  }
}

}  // namespace isobit::rotary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
