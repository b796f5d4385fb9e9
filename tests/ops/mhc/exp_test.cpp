#include "numerics/exp.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace isobit::test {
namespace {

// The largest error, in units of the last place of the exact result, over a sample of the floats of
// both signs up to `limit`. A step of 1 covers them all, and takes minutes.
template <class Exact>
double worst_ulps(float (*function)(float), const Exact& exact, float limit) {
  constexpr uint32_t kStep = 1009;
  double worst = 0;
  for (uint32_t bits = 0; bits <= std::bit_cast<uint32_t>(limit); bits += kStep) {
    for (const float x : {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)}) {
      const double expected = exact(double{x});
      if (expected > 0x1.fffffep127) continue;
      const double ulp = std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23);
      const double error = std::abs(function(x) - expected) / ulp;
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  return worst;
}

TEST(MhcExp, IsWithinOneUlp) {
  EXPECT_LT(worst_ulps(numerics::exp, [](double x) { return std::exp(x); }, 110), 1.0);
}

TEST(MhcExp, SigmoidIsWithinTwoAndAHalfUlps) {
  EXPECT_LT(
      worst_ulps(numerics::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 88), 2.5);
}

TEST(MhcExp, HasTheRightLimits) {
  EXPECT_EQ(numerics::exp(0), 1);
  EXPECT_EQ(numerics::exp(-0.F), 1);
  EXPECT_EQ(numerics::exp(88.8F), INFINITY);
  EXPECT_EQ(numerics::exp(INFINITY), INFINITY);
  EXPECT_EQ(numerics::exp(-103.5F), 0x1p-149F);
  EXPECT_EQ(numerics::exp(-INFINITY), 0);
  EXPECT_TRUE(std::isnan(numerics::exp(NAN)));
  EXPECT_EQ(numerics::sigmoid(INFINITY), 1);
  EXPECT_EQ(numerics::sigmoid(-89), 0);
  EXPECT_EQ(numerics::sigmoid(-INFINITY), 0);
}

}  // namespace
}  // namespace isobit::test
