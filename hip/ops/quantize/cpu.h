// What the CPU's portable and AVX2 code share.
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
};

struct Job {
  Ladder ladder;
  isobit_dtype dtype;
  const void* x;
  float offset;  // Subtracted from each element. Zero for 16 entries.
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

// Whole blocks [begin, end), for 16 entries. It may be called only when use_avx2() holds.
void quantize_with_avx2(const Job& job, int64_t begin, int64_t end);

}  // namespace isobit::quantize::cpu
