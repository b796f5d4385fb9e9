// The arithmetic of attention, for one value or one row. docs/operators/attention.md gives the
// sequence and its proof.
#pragma once

#include <cstdint>

#include "numerics/grid.h"

namespace isobit::attention {

// Tiles lie at fixed positions of a sequence, and each one's result depends on no other.
inline constexpr int kTileKeys = 128;
// A tile's sums have this many chains. Key j is in chain j % kChains.
inline constexpr int kChains = 8;
inline constexpr int kMostWidth = 256;
// Rounding a head to 8 bits shortens it by at most sqrt(kMostWidth) / 2.
inline constexpr float kLengthSlack = 8;

inline constexpr float kLargestValue = 1023;
// A tile's weights sum to about this, so that no sum of their products with values reaches 2^24.
inline constexpr float kTileWeight = 127 * 128;
inline constexpr float kTiny = 0x1p-100F;
inline constexpr float kFarthestTop = 0x1p100F;
// A score that is further than this below its tile's top counts as if it were just so far.
inline constexpr float kOctaves = 64;
inline constexpr float kLog2OfE = 0x1.715476p0F;
inline constexpr float kNaN = numerics::float_of(numerics::F32::kNaN);
inline constexpr float kMasked = numerics::float_of(0xff800000U);

// How a query, a key or a value goes on the grid.
struct Rounding {
  float step;  // What the integer 1 stands for.
  float gain;  // 0 if the integers are all zero.

  ISOBIT_HOST_DEVICE static Rounding by_length(float step) {
    return {step, numerics::is_usable(step) ? 1 / step : 0};
  }

  // `peak` is the largest of the magnitude_bits.
  ISOBIT_HOST_DEVICE static Rounding by_peak(uint32_t peak) {
    const float largest = numerics::float_of(peak);
    if (!numerics::is_finite(largest)) return {kNaN, 0};
    if (largest < kTiny) return {0, 0};
    return {largest / kLargestValue, kLargestValue / largest};
  }

  // What is then rounded to f16.
  [[nodiscard]] ISOBIT_HOST_DEVICE float scaled(float x) const {
    return gain == 0 ? 0 : x * gain * numerics::kGridOne;
  }
};

// As a cache holds them. A key or a value that is not finite shows in the key's step alone.
struct Steps {
  float key;
  float value;

  ISOBIT_HOST_DEVICE static Steps of(Rounding key, Rounding value) {
    if (numerics::is_nan(key.step) || numerics::is_nan(value.step)) return {kNaN, 0};
    return {key.step, value.step};
  }
};

// From a product with a key, times that key's step, to a score in octaves.
struct Scoring {
  float scale;
  float cap;  // 0 for none.

  // With a cap, it gives the argument of tanh.
  [[nodiscard]] ISOBIT_HOST_DEVICE float gain(float query_step) const {
    return query_step * ((cap > 0 ? scale / cap : scale * kLog2OfE) * 0x1p48F);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE float slope(float gain) const {
    return cap > 0 ? cap * kLog2OfE : gain;
  }
};

// A NaN gives the lowest.
ISOBIT_HOST_DEVICE float top_above(float score) {
  const float top = __builtin_ceilf(score);
  return top >= -kFarthestTop ? (top < kFarthestTop ? top : kFarthestTop) : -kFarthestTop;
}

// 2^f for |f| up to 1/2, within 7.5e-5.
inline constexpr float kExp2Term0 = 0x1.fff692p-1F;
inline constexpr float kExp2Term1 = 0x1.62f31cp-1F;
inline constexpr float kExp2Term2 = 0x1.f0de3cp-3F;
inline constexpr float kExp2Term3 = 0x1.c3f754p-5F;

// 2^(-kOctaves * depth), for a depth from 0 to 1.
ISOBIT_HOST_DEVICE float mass_at(float depth) {
  const float shifted = __builtin_fmaf(depth, -kOctaves, numerics::kWholeOrigin);
  const float f = __builtin_fmaf(depth, -kOctaves, numerics::kWholeOrigin - shifted);
  float power = __builtin_fmaf(kExp2Term3, f, kExp2Term2);
  power = __builtin_fmaf(power, f, kExp2Term1);
  power = __builtin_fmaf(power, f, kExp2Term0);
  return numerics::float_of(numerics::bits_of(power) + (numerics::bits_of(shifted) << 23));
}

// What a tile gives a query, beside its sums of values.
struct alignas(16) TileHead {
  float top;
  float mass;
  float worth;  // Of a sum of values, over 2^24.

  // `weight` is the sum of the keys' masses times their values' steps.
  ISOBIT_HOST_DEVICE static float worth_of(float weight) {
    return (weight + kTiny) * (0x1p24F / kTileWeight);
  }
  ISOBIT_HOST_DEVICE static float gain_of(float weight) {
    return kTileWeight * numerics::kGridOne / (weight + kTiny);
  }

  // A sink is a tile with one key and no value.
  ISOBIT_HOST_DEVICE static TileHead of_sink(float sink) {
    const float score = sink * kLog2OfE;
    const float top = top_above(score);
    const float depth = __builtin_fmaf(score, -1 / kOctaves, top * (1 / kOctaves));
    return {top, numerics::is_nan(sink) ? kNaN : mass_at(depth > 0 ? (depth < 1 ? depth : 1) : 0)};
  }
};

// total = fma(sum, take, total * keep), for each column.
struct Blend {
  float keep;
  float take;
};

// A query's tiles so far, which must come in order. A tile that it cannot see changes nothing.
struct Progress {
  float top = -kFarthestTop;
  float mass = 0;

  ISOBIT_HOST_DEVICE Blend add(const TileHead& tile) {
    const float higher = tile.top > top ? tile.top : top;
    const float keep = fade(top - higher);
    const float take = fade(tile.top - higher);
    top = higher;
    mass = __builtin_fmaf(tile.mass, take, mass * keep);
    return {keep, tile.worth * take};
  }

  // As a first tile, it gives this progress again.
  [[nodiscard]] ISOBIT_HOST_DEVICE TileHead as_tile() const { return {top, mass, 1}; }

 private:
  // 2^octaves, for a whole number that is not positive. 0 below 2^-126.
  ISOBIT_HOST_DEVICE static float fade(float octaves) {
    const float biased = (octaves > -127 ? octaves : -127) + (numerics::kWholeOrigin + 127);
    return numerics::float_of(numerics::bits_of(biased) << 23);
  }
};

// From a query's totals to its output.
struct Ending {
  float keep;
  float factor;

  ISOBIT_HOST_DEVICE static Ending of(Progress progress, const float* sink) {
    const float keep = sink == nullptr ? 1 : progress.add(TileHead::of_sink(*sink)).keep;
    return {keep, 0x1p24F / progress.mass};
  }

  // Adding 0 removes the sign of a zero, which a tile that is not seen could have changed.
  [[nodiscard]] ISOBIT_HOST_DEVICE float output(float total) const {
    return __builtin_fmaf(total * keep, factor, 0);
  }
};

}  // namespace isobit::attention
