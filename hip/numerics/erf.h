// erf from fma and integer steps, so that every target gives the same bits. docs/functions.md has
// the error bound.
#pragma once

#include "numerics/decay.h"

namespace isobit::numerics {

// Minimax for -ln(erfc(z)) / z, weighted by the error that it leaves in erf. It follows erfc's tail
// loosely, and stays positive for every z.
ISOBIT_HOST_DEVICE constexpr Polynomial<10> erfc_series() {
  return {{0x1.7b87aep-23F, -0x1.7e7a84p-18F, 0x1.2dc252p-14F, -0x1.d4dc9ap-12F, 0x1.56fdd6p-10F,
           0x1.a231bp-13F, -0x1.3cd748p-6F, 0x1.a52902p-4F, 0x1.45f278p-1F, 0x1.20dd76p0F}};
}

// For a z that is not negative. Its value is erfc(z), and its complement erf(z).
ISOBIT_HOST_DEVICE Decay erfc_decay(float z) { return decay(z * erfc_series().at(z)); }

ISOBIT_HOST_DEVICE float erf(float x) {
  return with_sign_of(x, erfc_decay(__builtin_fabsf(x)).complement());
}

}  // namespace isobit::numerics
