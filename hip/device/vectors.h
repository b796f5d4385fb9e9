// Vectors of the float formats: the elements that one access to memory moves.
#pragma once

#include <cstdint>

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

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
