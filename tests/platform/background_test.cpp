// Copies and products that the simulator completes only at their waits.
#include "device/tiles.h"
#include "support/simulated.h"

namespace isobit::test {
namespace {

using Wide = platform::WideUnit;

TEST(BackgroundCopies, ArriveAtTheWaitForTheirGroup) {
  const int source[] = {10, 11, 12};
  simulate<std::array<int, 3>>(1, [&](std::array<int, 3>& shared) {
    shared = {};
    platform::StagedCopies copies;
    for (int i = 0; i < 3; ++i) {
      if (i > 0) copies.end_group();
      copies.start(shared[i], &source[i]);
    }
    EXPECT_EQ(shared, (std::array{-1, -1, -1}));
    copies.wait<2>();
    EXPECT_EQ(shared, (std::array{10, -1, -1}));
    copies.wait<2>();  // Its empty group counts.
    EXPECT_EQ(shared, (std::array{10, 11, -1}));
    copies.wait();
    EXPECT_EQ(shared, (std::array{10, 11, 12}));
  });
}

// Multiplies rows of 2s by columns of 3s twice. `meanwhile` runs between the last start and the
// wait.
template <class Meanwhile>
std::string multiply(const Meanwhile& meanwhile, bool begins = true) {
  return error_of([&] {
    simulate<Wide::Columns>(32, [&](Wide::Columns& columns) {
      if (threadIdx.x == 0) std::memset(columns, 3, sizeof columns);
      __syncthreads();
      Wide::Unit::RowWords rows;
      std::memset(rows, 2, sizeof rows);
      Wide::Sums sums{};
      Wide unit;
      if (begins) unit.begin();
      unit.start<false>(sums, rows, columns);
      unit.start<true>(sums, rows, columns);
      meanwhile(unit, sums[7][1][1], rows[1][1], columns[7][1][threadIdx.x]);
      unit.wait();
      EXPECT_EQ(sums[7][1][1], 2 * 32 * 2 * 3);
    });
  });
}

TEST(BackgroundProducts, ArriveAtTheirWait) {
  const auto reads_early = [](Wide& unit, int32_t sum, uint32_t, uint32_t) {
    unit.end();
    EXPECT_EQ(sum, -1);
  };
  EXPECT_EQ(multiply(reads_early), "no error");
  EXPECT_TRUE(contains(multiply(reads_early, false), "outside begin() and end()"));
}

TEST(BackgroundProducts, MustBeLeftAloneUntilThen) {
  const auto changing = [](int which) {
    return multiply([&](Wide& unit, int32_t& sum, uint32_t& row, uint32_t& column) {
      if (which != 0) unit.end();
      if (which == 1) sum = 0;
      if (which == 2) row = 0;
      if (which == 3) column = 0;
    });
  };
  EXPECT_TRUE(contains(changing(0), "has not ended"));
  EXPECT_TRUE(contains(changing(1), "wrote a sum"));
  EXPECT_TRUE(contains(changing(2), "an operand that changed"));
  EXPECT_TRUE(contains(changing(3), "an operand that changed"));
}

}  // namespace
}  // namespace isobit::test
