// What lut_quantize's vector code is given.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "isobit/core.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::quantize::cpu {

// A table in ascending order. A value's code is codes[the number of bounds that it is above].
struct Ladder {
  int entries = 16;
  std::array<float, 256> bounds{};
  std::array<uint8_t, 256> codes{};
  // The bounds in the order of a bisection: the step that has n to choose from has them at [n, 2n).
  std::array<float, 256> tree{};

  void fill_tree() {
    for (int n = 1; n < entries; n *= 2) {
      for (int k = 0; k < n; ++k) tree[n + k] = bounds[(2 * k + 1) * (entries / 2 / n) - 1];
    }
  }
};

struct Job {
  Ladder ladder;
  isobit_dtype dtype;
  const void* x;
  float offset;  // Subtracted from each element. Zero unless it nests scales.
  int64_t count;
  int64_t block_size;
  uint8_t* codes;
  float* absmax;

  // Stores a block's scale, and returns its reciprocal, or 0 if the block takes the code of 0.
  [[nodiscard]] float set_scale(int64_t block, uint32_t largest_magnitude) const {
    const float scale = numerics::float_of(largest_magnitude);
    store_unaligned(absmax, block, numerics::F32::round(scale));
    const float reciprocal = 1.F / scale;
    return std::isfinite(reciprocal) ? reciprocal : 0.F;
  }
};

}  // namespace isobit::quantize::cpu
