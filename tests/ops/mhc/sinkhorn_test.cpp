// The kernels' quicker division may be used wherever sinkhorn_is_moderate says so.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "numerics/quotient.h"
#include "ops/mhc/problems.h"

namespace isobit::test {
namespace {

struct SinkhornRecord {
  float smallest = 1;
  int wrong = 0;

  // The steps after a softmax that is 0 wherever `pattern` is.
  void iterate(unsigned pattern, float eps, int iterations) {
    std::array<float, 16> entries{};
    for (int k = 0; k < 16; ++k) {
      const auto ones = static_cast<float>(__builtin_popcount(pattern >> (k & 12) & 15));
      entries[k] = static_cast<float>(pattern >> k & 1) / ones + eps;
    }
    for (int step = 1; step < 2 * iterations; ++step) {
      const auto line = [&](int k) { return step % 2 == 1 ? k % 4 : k / 4; };
      std::array<float, 4> sums{};
      for (int k = 0; k < 16; ++k) sums[line(k)] += entries[k];
      for (int k = 0; k < 16; ++k) {
        const float sum = sums[line(k)] + eps;
        wrong += numerics::moderate_quotient(entries[k], sum) == entries[k] / sum ? 0 : 1;
        smallest = std::min(smallest, entries[k] /= sum);
      }
    }
  }
};

TEST(MhcSinkhorn, EntriesStayModerateAtBothLimitsOfEps) {
  constexpr int kIterations = 40;
  std::vector<float> allowed;
  for (int exponent = -149; exponent < 128; ++exponent) {
    const float eps = std::ldexp(1.F, exponent);
    if (mhc::sinkhorn_is_moderate(eps, kIterations)) allowed.push_back(eps);
  }
  ASSERT_TRUE(mhc::sinkhorn_is_moderate(1e-6F, 20));  // DeepSeek-V4's.
  SinkhornRecord record;
  // Rows in order leave out only their permutations.
  for (unsigned pattern = 0; pattern < 1U << 16; ++pattern) {
    const std::array rows{pattern & 15, pattern >> 4 & 15, pattern >> 8 & 15, pattern >> 12};
    if (rows[0] == 0 || !std::ranges::is_sorted(rows)) continue;
    for (const float eps : {allowed.front(), allowed.back()})
      record.iterate(pattern, eps, kIterations);
  }
  EXPECT_EQ(record.wrong, 0);
  EXPECT_GT(allowed.front() * allowed.front() * 0x1p-10F, 0x1p-90F);
  EXPECT_GT(record.smallest, allowed.front() * allowed.front() * 0x1p-10F);
  EXPECT_LT(record.smallest, allowed.front() * 0x1p-10F);  // The patterns do drive entries down.
}

}  // namespace
}  // namespace isobit::test
