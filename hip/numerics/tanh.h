// tanh from fma and integer steps, so that every target gives the same bits. docs/functions.md has
// the error bound.
#pragma once

#include "numerics/decay.h"

namespace isobit::numerics {

// (1 - e^-2|x|) / (1 + e^-2|x|), with x's sign. It is never beyond 1.
ISOBIT_HOST_DEVICE float tanh(float x) {
  const float rise = decay(2 * __builtin_fabsf(x)).complement();
  return with_sign_of(x, rise * near_reciprocal(2 - rise));
}

// cap * tanh(x / cap). `inverse` is f32(1 / cap).
ISOBIT_HOST_DEVICE float soft_cap(float x, float cap, float inverse) {
  return cap * tanh(x * inverse);
}

}  // namespace isobit::numerics
