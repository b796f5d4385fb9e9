// How a thread reads a run of eight elements and writes its results.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/arguments.h"
#include "device/arrays.h"
#include "device/lanes.h"
#include "device/vectors.h"
#include "ops/quantize/searches.h"
#include "platform/memory.h"

namespace isobit::quantize {
inline namespace ISOBIT_TARGET {

// One launch's elements. It starts at a block.
struct Range {
  const void* x;
  const float* offset;  // Optional, for f32: it is subtracted from each element.
  uint8_t* codes;
  float* absmax;
  TableChoice table;
  isobit_dtype dtype;
  int block_shift;
  uint32_t count;
};

using device::larger;

// Eight elements as they are stored.
template <class Format>
struct Run {
  static constexpr int kBits = 8 * sizeof(typename Format::Bits);
  uint32_t words[kRun * kBits / 32];

  // The largest magnitude, as an integer that puts NaN above infinity. Its bits start at the top of
  // the word, above whatever lay below them.
  [[nodiscard]] ISOBIT_DEVICE uint32_t peak() const {
    uint32_t peak = 0;
    ISOBIT_UNROLL
    for (const uint32_t word : words) {
      peak = larger(peak, kBits == 32 ? word << 1 : larger(word << 1, word << 17));
    }
    return peak;
  }

  ISOBIT_DEVICE static float magnitude_of(uint32_t peak) {
    return device::widen<Format>(static_cast<typename Format::Bits>(peak >> (33 - kBits)));
  }

  [[nodiscard]] ISOBIT_DEVICE float value(int k) const {
    return device::widen<Format>(
        static_cast<typename Format::Bits>(words[k * kBits / 32] >> (k * kBits % 32)));
  }

  ISOBIT_DEVICE void subtract(float offset) {
    ISOBIT_UNROLL
    for (uint32_t& word : words) word = numerics::bits_of(numerics::float_of(word) - offset);
  }

  ISOBIT_DEVICE void clear_unless(bool keep) {
    ISOBIT_UNROLL
    for (uint32_t& word : words) word = keep ? word : 0;
  }
};

// The codes of a run, in the order of memory: the high nibble comes first.
ISOBIT_DEVICE uint64_t pack(const uint32_t (&codes)[kRun], int code_bits) {
  uint32_t words[2] = {};
  if (code_bits == 4) {
    ISOBIT_UNROLL
    for (int k = kRun - 1; k >= 0; --k) words[0] = 16 * words[0] + codes[k ^ 1];
  } else {
    ISOBIT_UNROLL
    for (int k = kRun - 1; k >= 0; --k) words[k / 4] = 256 * words[k / 4] + codes[k];
  }
  return uint64_t{words[1]} << 32 | words[0];
}

// Whole blocks in aligned arrays. A run past the end reads the last one again.
template <class Stored>
struct VectorAccess {
  using Format = Stored;
  static constexpr bool kAligned = true;

  ISOBIT_DEVICE static Run<Format> load(const Range& range, uint32_t first) {
    constexpr int kVectors = kRun / device::kPerVector<Format>;
    const uint32_t index = (first < range.count ? first : range.count - kRun) / kRun;
    const auto* vectors = static_cast<const platform::Vector*>(range.x) + index * kVectors;
    Run<Format> run;
    ISOBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto vector = platform::load_vector<platform::Reuse::kLikely>(vectors + v);
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) run.words[4 * v + k] = vector.word[k];
    }
    if constexpr (std::is_same_v<Format, numerics::F32>) {
      run.subtract(range.offset == nullptr ? 0 : *range.offset);
    }
    return run;
  }

  ISOBIT_DEVICE static void store(const Range& range, uint32_t first, uint64_t codes, int bits) {
    if (bits == 4) {
      device::write_array<uint32_t, true>(range.codes, first / kRun, codes);
    } else {
      device::write_array<uint64_t, true>(range.codes, first / kRun, codes);
    }
  }
};

inline bool allows_vectors(const Range& range) {
  return is_aligned(range.x, sizeof(platform::Vector)) && is_aligned(range.offset, 4) &&
         is_aligned(range.codes, range.table.code_bits) && is_aligned(range.absmax, 4);
}

// Any count, type and address. Elements past the end are zeros.
struct ElementAccess {
  using Format = numerics::F32;
  static constexpr bool kAligned = false;

  ISOBIT_DEVICE static float element(const Range& range, uint32_t i) {
    return device::read_float(range.x, range.dtype, i, false);
  }

  ISOBIT_DEVICE static Run<Format> load(const Range& range, uint32_t first) {
    const float offset = range.offset == nullptr ? 0 : load_unaligned<float>(range.offset, 0);
    Run<Format> run;
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      const uint32_t i = first + k;
      run.words[k] = i < range.count ? numerics::bits_of(element(range, i) - offset) : 0;
    }
    return run;
  }

  ISOBIT_DEVICE static void store(const Range& range, uint32_t first, uint64_t codes, int bits) {
    const uint32_t left = range.count - first;
    const uint32_t bytes = ceil_div((left < kRun ? left : kRun) * bits, 8U);
    ISOBIT_NO_UNROLL
    for (uint32_t k = 0; k < bytes; ++k) range.codes[first / kRun * bits + k] = codes >> (8 * k);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::quantize
