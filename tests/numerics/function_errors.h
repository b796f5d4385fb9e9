// The errors of sin, cos, tanh and erf, for the test's sample and bench/function_errors.cpp's
// sweep.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "numerics/erf.h"
#include "numerics/tanh.h"
#include "numerics/trigonometry.h"

namespace isobit::test {

struct FunctionErrors {
  enum Kind { kSin, kCos, kNearAngles, kFarAngles, kTanh, kErf, kSize, kKinds };
  static constexpr std::array<const char*, kKinds> kNames{
      "sin up to 2^24, in ulp",  "cos up to 2^24, in ulp", "either up to 2^24, absolute",
      "either beyond, absolute", "tanh, in ulp",           "erf, in ulp",
      "the largest result"};

  struct Worst {
    double error = 0;
    float input = 0;
  };
  std::array<Worst, kKinds> worst;

  // Both signs of each finite magnitude whose bits are first, first + step and so on.
  static FunctionErrors sweep(uint32_t first, uint32_t step) {
    FunctionErrors errors;
    for (uint64_t bits = first; bits < 0x7f800000; bits += step) {
      errors.measure(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    return errors;
  }

  void measure(float magnitude) {
    const double exact = magnitude;
    const std::array wanted{std::sin(exact), std::cos(exact), std::tanh(exact), std::erf(exact)};
    for (const float sign : {1.F, -1.F}) {
      const float x = sign * magnitude;
      const numerics::SinCos angle = numerics::sin_cos(x);
      const std::array got{sign * angle.sin, angle.cos, sign * numerics::tanh(x),
                           sign * numerics::erf(x)};
      const bool near = magnitude <= 0x1p24F;
      for (const Kind kind : {kSin, kCos}) {
        note(near ? kNearAngles : kFarAngles, x, std::abs(got[kind] - wanted[kind]));
        if (near) note(kind, x, in_ulps(got[kind], wanted[kind]));
      }
      note(kTanh, x, in_ulps(got[2], wanted[2]));
      note(kErf, x, in_ulps(got[3], wanted[3]));
      for (const float result : got) note(kSize, x, std::abs(result));
    }
  }

 private:
  static double in_ulps(float got, double wanted) {
    const uint64_t exponent = std::bit_cast<uint64_t>(wanted) & 0x7ffULL << 52;
    return std::abs(got - wanted) / (std::max(std::bit_cast<double>(exponent), 0x1p-126) * 0x1p-23);
  }

  void note(Kind kind, float input, double error) {
    if (std::isnan(error)) error = INFINITY;
    if (error > worst[kind].error) worst[kind] = {error, input};
  }
};

}  // namespace isobit::test
