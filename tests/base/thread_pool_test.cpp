#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace isobit {
namespace {

TEST(ThreadPool, VisitsEachIndexOnceWhileOthersUseIt) {
  ThreadPool pool(0);
  std::vector<std::vector<int>> visits(4, std::vector<int>(1001));
  {
    std::vector<std::jthread> callers;
    callers.reserve(visits.size());
    for (std::vector<int>& counts : visits) {
      callers.emplace_back([&] {
        for (int grain = 1; grain <= 200; ++grain) {
          pool.for_each_range(std::ssize(counts), grain, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) ++counts[i];
          });
        }
      });
    }
  }
  for (const std::vector<int>& counts : visits) EXPECT_EQ(std::ranges::count(counts, 200), 1001);
}

TEST(ThreadPool, NeverHasMoreThreadsThanCores) {
  EXPECT_EQ(ThreadPool(1).size(), 1);
  EXPECT_EQ(ThreadPool(100'000).size(), ThreadPool(0).size());
  EXPECT_LE(ThreadPool(0).size(), std::thread::hardware_concurrency());
}

}  // namespace
}  // namespace isobit
