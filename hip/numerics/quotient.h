// The correctly rounded quotient from fmas, for a chain of divisions that each wait for the last.
// A GPU's own division also waits for a branch to its rare cases.
#pragma once

#include "numerics/formats.h"

namespace isobit::numerics {

// Newton's steps toward 1 / divisor.
struct Reciprocals {
  float rough;  // Within 2^-17.
  float close;  // Within 2^-23.
  float exact;  // Correctly rounded. A test checks it for every significand.
};

// For a divisor from 2^-100 to 2^100.
ISOBIT_HOST_DEVICE Reciprocals reciprocals_of(float divisor) {
  const auto error_of = [&](float inverse) { return __builtin_fmaf(-divisor, inverse, 1.F); };
  const float guess = float_of(0x7ef311c7U - bits_of(divisor));
  const float error = error_of(guess);
  const float better = __builtin_fmaf(guess, error, guess);
  const float rough = __builtin_fmaf(better, error * error, better);
  // This step overshoots a little. From below, a significand of all ones would end in a tie.
  const float close = __builtin_fmaf(rough * (1 + 0x1p-16F), error_of(rough), rough);
  return {rough, close, __builtin_fmaf(close, error_of(close), close)};
}

// dividend / divisor, if both and the result are from 2^-100 to 2^100, or either is NaN. The last
// step is Markstein's: from a quotient within an ulp and the correctly rounded reciprocal, it gives
// the correctly rounded quotient.
ISOBIT_HOST_DEVICE float moderate_quotient(float dividend, float divisor) {
  const Reciprocals inverse = reciprocals_of(divisor);
  const auto refined = [&](float quotient, float by) {
    return __builtin_fmaf(__builtin_fmaf(-divisor, quotient, dividend), by, quotient);
  };
  return refined(refined(dividend * inverse.rough, inverse.close), inverse.exact);
}

}  // namespace isobit::numerics
