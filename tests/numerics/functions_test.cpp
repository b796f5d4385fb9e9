// A sample of bench/function_errors.cpp's sweep, held to the bounds of docs/functions.md.
#include <gtest/gtest.h>

#include <limits>

#include "numerics/function_errors.h"

namespace isobit::test {
namespace {

TEST(Functions, KeepTheirBoundsAndReachThemAtTheWorstInputs) {
  FunctionErrors errors = FunctionErrors::sweep(0, 16411);
  for (const float worst : {0x1.9c1046p+23F, 0x1.b97ap+23F, 0x1.fb2d8ap+23F, 0x1.b362ep+46F,
                            0x1.154764p+2F, 0x1.c58ed4p-11F}) {
    errors.measure(worst);
  }
  constexpr std::array kBounds{2.47, 2.45, 8.4e-8, 3.1e-7, 3.0, 3.13, 1.0};
  for (int kind = 0; kind < FunctionErrors::kKinds; ++kind) {
    EXPECT_LE(errors.worst[kind].error, kBounds[kind]) << FunctionErrors::kNames[kind];
    EXPECT_GT(errors.worst[kind].error, 0.97 * kBounds[kind]) << FunctionErrors::kNames[kind];
  }
}

TEST(Functions, AreDefinedAtTheEnds) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  for (const float x : {kInfinity, -kInfinity, kNaN}) {
    EXPECT_TRUE(std::isnan(numerics::sin_cos(x).sin) && std::isnan(numerics::sin_cos(x).cos));
  }
  EXPECT_EQ(numerics::sin_cos(0).sin, 0);
  EXPECT_EQ(numerics::sin_cos(0).cos, 1);
  for (const auto function : {numerics::tanh, numerics::erf}) {
    EXPECT_EQ(function(kInfinity), 1);
    EXPECT_EQ(function(-kInfinity), -1);
    EXPECT_EQ(numerics::bits_of(function(-0.F)), 0x80000000);
    EXPECT_TRUE(std::isnan(function(kNaN)));
  }
}

}  // namespace
}  // namespace isobit::test
