// Float comparisons that are one instruction on NVIDIA. A zero may come out with either sign.
#pragma once

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// NaN if either is.
ISOBIT_DEVICE float larger_or_nan(float a, float b) {
#if ISOBIT_NVIDIA_CODE
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

// fma(a, b, c), brought within 0 to 1. A NaN gives 0.
ISOBIT_DEVICE float saturated_fma(float a, float b, float c) {
#if ISOBIT_NVIDIA_CODE
  asm("fma.rn.sat.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c));
  return a;
#else
  const float sum = __builtin_fmaf(a, b, c);
  return sum > 0 ? (sum < 1 ? sum : 1) : 0;
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
