// Against the sets of bytes that regions cover.
#include "base/description/overlap.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <vector>

namespace isobit::test {
namespace {

using Bytes = std::bitset<1024>;

Bytes covered(const Region& region) {
  Bytes bytes;
  const auto [a, b] = region.dimensions;
  for (int64_t i = 0; i < a.count * b.count * region.bytes; ++i) {
    const int64_t row = i / region.bytes;
    bytes.set(region.start + row / b.count * a.stride + row % b.count * b.stride +
              i % region.bytes);
  }
  return bytes;
}

// Strides come from a few values, so that many pairs interleave.
Region random_region(std::mt19937& random, bool two_dimensions, int spread) {
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  Region region{static_cast<uint64_t>(below(spread)), 1 + below(3)};
  auto& [a, b] = region.dimensions;
  a = {1 + below(4), 6 * (1 + below(2))};
  if (two_dimensions) b = {1 + below(3), 48 + 6 * below(2)};
  if (two_dimensions && below(2) == 0) std::swap(a, b);
  return region;
}

TEST(Overlap, OfTwoRegionsIsExact) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int interleaved = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Region a = random_region(random, trial % 2 == 0, 60);
    const Region b = random_region(random, trial % 3 == 0, 60);
    const bool expected = (covered(a) & covered(b)).any();
    ASSERT_EQ(overlap(a, b), expected) << trial;
    if (!expected && a.start < b.end() && b.start < a.end()) ++interleaved;
  }
  EXPECT_GT(interleaved, 2000);
}

TEST(Overlap, IsFoundAmongManyRegionsIfThereIsOne) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  int apart = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::vector<Region> regions;
    Bytes all;
    size_t total = 0;
    for (int i = 0; i < 2 + trial % 4; ++i) {
      const Bytes bytes =
          covered(regions.emplace_back(random_region(random, false, 12 << trial % 5)));
      all |= bytes;
      total += bytes.count();
    }
    const auto pair = find_overlap(regions);
    ASSERT_EQ(pair.has_value(), all.count() < total) << trial;
    ASSERT_TRUE(!pair || (covered(regions[pair->first]) & covered(regions[pair->second])).any());
    apart += pair ? 0 : 1;
  }
  EXPECT_GT(apart, 1000);
}

// Neither would finish if rows, or pairs of layers, were compared one by one.
TEST(Overlap, OfHugeInterleavedCachesIsSettled) {
  constexpr int64_t kLayers = 1 << 17;
  std::vector<Region> layers;
  layers.reserve(kLayers);
  for (uint64_t i = 0; i < kLayers; ++i)
    layers.push_back({8 * i, 8, {{{INT32_MAX, 8 * kLayers}, {}}}});
  EXPECT_FALSE(find_overlap(layers));
  layers[0].bytes = 9;
  EXPECT_EQ(find_overlap(layers), (std::pair<int64_t, int64_t>{0, 1}));
}

}  // namespace
}  // namespace isobit::test
