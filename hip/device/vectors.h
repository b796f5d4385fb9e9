// Vectors of the float formats: the elements that one access to memory moves.
#pragma once

#include <cstdint>
#include <type_traits>

#include "device/convert.h"
#include "platform/memory.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

using platform::Vector;

template <class Format>
inline constexpr int kPerVector = sizeof(Vector) / sizeof(typename Format::Bits);

template <class Format>
ISOBIT_DEVICE Vector round_to_vector(const float (&values)[kPerVector<Format>]) {
  Vector vector;
  ISOBIT_UNROLL
  for (int k = 0; k < 4; ++k) {
    if constexpr (kPerVector<Format> == 4) {
      vector.word[k] = round_to<Format>(values[k]);
    } else {
      vector.word[k] = round_pair_to<Format>(values[2 * k], values[2 * k + 1]);
    }
  }
  return vector;
}

template <int kCount>
struct Floats {
  float at[kCount];
};

ISOBIT_DEVICE Floats<4> floats_of(Vector vector) {
  using numerics::float_of;
  return {{float_of(vector.word[0]), float_of(vector.word[1]), float_of(vector.word[2]),
           float_of(vector.word[3])}};
}

// Between words of two 16-bit values, a Vector or a HalfVector, and floats.
template <class Format, class Words>
ISOBIT_DEVICE Floats<sizeof(Words) / 2> unpack(const Words& words) {
  Floats<sizeof(Words) / 2> values;
  ISOBIT_UNROLL
  for (size_t k = 0; k < sizeof(Words) / 4; ++k) {
    const uint32_t word = words.word[k];
    if constexpr (std::is_same_v<Format, numerics::BF16>) {
      values.at[2 * k] = numerics::float_of(word << 16);
      values.at[2 * k + 1] = numerics::float_of(word & 0xffff0000U);
    } else {
      values.at[2 * k] = widen<Format>(static_cast<uint16_t>(word));
      values.at[2 * k + 1] = widen<Format>(static_cast<uint16_t>(word >> 16));
    }
  }
  return values;
}

template <class Format, class Words>
ISOBIT_DEVICE Words pack(const Floats<sizeof(Words) / 2>& values) {
  Words words;
  ISOBIT_UNROLL
  for (size_t k = 0; k < sizeof(Words) / 4; ++k) {
    words.word[k] = round_pair_to<Format>(values.at[2 * k], values.at[2 * k + 1]);
  }
  return words;
}

template <int kCount>
ISOBIT_DEVICE Floats<kCount> scaled(float factor, Floats<kCount> values) {
  ISOBIT_UNROLL
  for (float& value : values.at) value *= factor;
  return values;
}

template <int kCount>
ISOBIT_DEVICE void add_scaled(Floats<kCount>& sums, float factor, const Floats<kCount>& values) {
  ISOBIT_UNROLL
  for (int k = 0; k < kCount; ++k) sums.at[k] = __builtin_fmaf(factor, values.at[k], sums.at[k]);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
