// The activations of one element, before `up`. cpu_functions.h has the same steps on vectors.
#pragma once

#include "numerics/erf.h"
#include "numerics/tanh.h"

namespace isobit::elementwise {

inline constexpr float kRootOfHalf = 0x1.6a09e6p-1F;
// 0.5 (1 + tanh(u)) is sigmoid(2u). These are 2 sqrt(2 / pi), and 0.044715 times that.
inline constexpr float kGeluLinear = 1.5957691216F;
inline constexpr float kGeluCubic = 0.0713548163F;
inline constexpr float kOaiGain = 1.702F;
inline constexpr float kOaiLimit = 7;

// From e^-|z| on either side, which cannot overflow.
ISOBIT_HOST_DEVICE float times_sigmoid(float x, float z) {
  const float tail = numerics::decay(__builtin_fabsf(z)).value();
  return x * ((z < 0 ? tail : 1) * numerics::near_reciprocal(1 + tail));
}

ISOBIT_HOST_DEVICE float silu(float x) { return times_sigmoid(x, x); }

ISOBIT_HOST_DEVICE float gelu(float x) {
  const float tail = 0.5F * numerics::erfc_decay(__builtin_fabsf(x) * kRootOfHalf).value();
  return x * (x < 0 ? tail : 1 - tail);
}

ISOBIT_HOST_DEVICE float gelu_tanh(float x) {
  return times_sigmoid(x, x * __builtin_fmaf(x * x, kGeluCubic, kGeluLinear));
}

ISOBIT_HOST_DEVICE float relu2(float x) { return x < 0 ? 0 : x * x; }

// A NaN passes through these two.
ISOBIT_HOST_DEVICE float oai_gate(float x) {
  const float gate = x > kOaiLimit ? kOaiLimit : x;
  return times_sigmoid(gate, gate * kOaiGain);
}
ISOBIT_HOST_DEVICE float oai_up(float up) {
  up = up > kOaiLimit ? kOaiLimit : up;
  return (up < -kOaiLimit ? -kOaiLimit : up) + 1;
}

}  // namespace isobit::elementwise
