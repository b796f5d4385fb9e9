// The error of our log, for the test's sample and for bench/log_error.cpp's sweep.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "numerics/log.h"

namespace isobit::test {

// In units of the last place of the exact result. At 1 the result must be 0.
inline double log_error(float x) {
  const double exact = std::log(double{x});
  if (numerics::log(x) == exact) return 0;
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & 0x7ffULL << 52);
  const double error = std::abs(numerics::log(x) - exact) / (power * 0x1p-23);
  return std::isnan(error) ? INFINITY : error;
}

// Of every `step`-th positive, finite f32.
inline float worst_input_of_log(uint32_t step) {
  float worst = 1;
  double largest = log_error(worst);
  for (uint32_t bits = 1; bits < 0x7f800000; bits += step) {
    if (const double error = log_error(std::bit_cast<float>(bits)); error > largest) {
      largest = error;
      worst = std::bit_cast<float>(bits);
    }
  }
  return worst;
}

}  // namespace isobit::test
