#include <gtest/gtest.h>

#include <limits>

#include "numerics/log_error.h"

namespace isobit::test {
namespace {

TEST(Log, KeepsItsBoundAndReachesItAtTheWorstInput) {
  EXPECT_LT(log_error(worst_input_of_log(8191)), 0.86);
  EXPECT_NEAR(log_error(0x1.685f56p-1F), 0.858, 0.001);
}

TEST(Log, IsDefinedAtTheEnds) {
  using Limits = std::numeric_limits<float>;
  EXPECT_EQ(numerics::bits_of(numerics::log(1)), 0);
  EXPECT_EQ(numerics::log(0), -Limits::infinity());
  EXPECT_EQ(numerics::log(-0.F), -Limits::infinity());
  EXPECT_EQ(numerics::log(Limits::infinity()), Limits::infinity());
  for (const float x : {-1.F, -Limits::denorm_min(), -Limits::infinity(), Limits::quiet_NaN()}) {
    EXPECT_EQ(numerics::bits_of(numerics::log(x)), 0x7fffffff);
  }
}

}  // namespace
}  // namespace isobit::test
