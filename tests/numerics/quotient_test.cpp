// The quotient from fmas, against the host's own division.
#include "numerics/quotient.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace isobit::test {
namespace {

using numerics::float_of, numerics::moderate_quotient;

TEST(Quotient, TheReciprocalsAreAsCloseAsTheyClaimForEverySignificand) {
  int wrong = 0;
  for (uint32_t fraction = 0; fraction < 1U << 23; ++fraction) {
    // From 2^-100 to 2^100, in turn.
    const float divisor = float_of((27 + fraction % 200) << 23 | fraction);
    const numerics::Reciprocals found = numerics::reciprocals_of(divisor);
    const auto error = [&](double inverse) { return std::abs(inverse * divisor - 1); };
    const bool holds =
        error(found.rough) < 0x1p-17 && error(found.close) < 0x1p-23 && found.exact == 1 / divisor;
    wrong += holds ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0);
}

// a / b is nearest to a tie where a 2^k is next to an odd multiple of b.
TEST(Quotient, RoundsTheHardestCasesCorrectly) {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int tried = 0;
  int wrong = 0;
  for (int trial = 0; trial < 100000; ++trial) {
    const uint32_t b = trial < 64 ? (1U << 24) - 1 - 2 * trial : (1U << 23 | random() >> 9 | 1);
    uint32_t inverse = b;  // Modulo 2^32.
    for (int step = 0; step < 4; ++step) inverse *= 2 - b * inverse;
    for (const int64_t miss : {-3, -1, 1, 3}) {
      for (const int k : {24, 25}) {
        const int64_t odd = 1 << 24 | ((static_cast<uint32_t>(miss) * inverse) & ((1U << 25) - 1));
        const int64_t a = (odd * b - miss) >> k;
        if (a << k != odd * b - miss || a >= 1 << 24) continue;
        const float dividend = std::ldexp(static_cast<float>(a), -24 - trial % 96);
        const float divisor = std::ldexp(static_cast<float>(b), -21 - trial % 7);
        wrong += moderate_quotient(dividend, divisor) == dividend / divisor ? 0 : 1;
        ++tried;
      }
    }
  }
  EXPECT_GT(tried, 100000);
  EXPECT_EQ(wrong, 0);
}

TEST(Quotient, ANanPassesThrough) {
  EXPECT_TRUE(std::isnan(moderate_quotient(NAN, 1)));
  EXPECT_TRUE(std::isnan(moderate_quotient(1, NAN)));
}

}  // namespace
}  // namespace isobit::test
