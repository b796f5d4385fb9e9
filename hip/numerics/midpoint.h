// The border between two table entries, so that one comparison finds the nearer one exactly.
#pragma once

#include "numerics/formats.h"

namespace isobit::numerics {

// The next float towards minus infinity.
ISOBIT_HOST_DEVICE constexpr float float_below(float x) {
  return float_of(x > 0 ? bits_of(x) - 1 : (bits_of(x) | 0x80000000U) + 1);
}

// The largest float that is at most the real number (low + high) / 2, for low <= high. A value is
// nearer to `high` if and only if it is above this. A sum that overflows gives that infinity, which
// decides the same for any value below 2^126 in magnitude.
ISOBIT_HOST_DEVICE constexpr float midpoint_rounded_down(float low, float high) {
  const float sum = low + high;
  // Dekker's exact error of a sum, which starts from the term of larger magnitude.
  const float error = high > -low ? low - (sum - high) : high - (sum - low);
  const bool is_finite = (bits_of(sum) & 0x7fffffffU) < 0x7f800000U;
  const float twice = is_finite && error < 0 ? float_below(sum) : sum;
  const float half = twice * 0.5F;  // Only a subnormal result is rounded.
  return half + half > twice ? float_below(half) : half;
}

}  // namespace isobit::numerics
