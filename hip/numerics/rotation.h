// The steps of `rope`, for every kernel that turns queries and keys. docs/operators/rope.md has the
// sequence.
#pragma once

#include <cstdint>

#include "numerics/trigonometry.h"

namespace isobit::numerics {

// One pair's turn at one position, which all heads share.
ISOBIT_HOST_DEVICE SinCos rotation_of(int32_t position, float inv_freq, float gain) {
  const SinCos unit = sin_cos(static_cast<float>(position) * inv_freq);
  return {unit.sin * gain, unit.cos * gain};
}

// The turned pair, before it is rounded. `first` is the element with the lower index.
ISOBIT_HOST_DEVICE float rotated_first(float first, float second, SinCos rotation) {
  return __builtin_fmaf(first, rotation.cos, -(second * rotation.sin));
}
ISOBIT_HOST_DEVICE float rotated_second(float first, float second, SinCos rotation) {
  return __builtin_fmaf(second, rotation.cos, first * rotation.sin);
}

}  // namespace isobit::numerics
