#include <cmath>
#include <numeric>
#include <random>

#include "device/lanes.h"
#include "device/pipeline.h"
#include "device/trees.h"
#include "support/simulated.h"

namespace isobit::test {
namespace {

// Of so many sizes that another order of addition gives other bits.
std::vector<float> uneven_terms(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> terms(count);
  for (float& term : terms) {
    term =
        std::ldexp(static_cast<float>(random() % 2000001) - 1e6F, static_cast<int>(random() % 8));
  }
  return terms;
}

float level_by_level(std::vector<float> terms) {
  for (size_t count = terms.size() / 2; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i) terms[i] = terms[2 * i] + terms[2 * i + 1];
  }
  return terms[0];
}

float one_by_one(const std::vector<float>& terms) {
  std::array<float, 8> waiting{};
  float sum = 0;
  for (uint32_t index = 0; index < terms.size(); ++index) {
    const int levels = device::levels_to_take_in(index);
    sum = terms[index];
    for (int level = 0; level < levels; ++level) sum = waiting.at(level) + sum;
    waiting.at(levels) = sum;
  }
  return sum;
}

TEST(DeviceSums, EveryFormOfTheTreeHasOneOrder) {
  int unlike_a_chain = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const std::vector<float> terms = uneven_terms(32, seed);
    const float expected = level_by_level(terms);
    unlike_a_chain += expected != std::accumulate(terms.begin(), terms.end(), 0.F);
    EXPECT_EQ(device::sum_tree<32>(terms.data()), expected);
    EXPECT_EQ(one_by_one(terms), expected);
    for (const int count : {1, 2, 4, 8}) {
      EXPECT_EQ(device::sum_tree(count, [&](int i) { return terms[i]; }),
                level_by_level({terms.begin(), terms.begin() + count}));
    }
    simulate<int>(32, [&](int) { EXPECT_EQ(device::sum_lanes<32>(terms[threadIdx.x]), expected); });
  }
  EXPECT_GT(unlike_a_chain, 5);
}

TEST(DeviceSums, LaneGroupsKeepToThemselves) {
  const std::vector<float> terms = uneven_terms(64, 1);
  simulate<int>(64, [&](int) {
    const float* group = &terms[threadIdx.x / 16 * 16];
    EXPECT_EQ((device::sum_lanes_in_order<16, 4>(terms[threadIdx.x], 1, 4)),
              group[1] + group[5] + group[9] + group[13]);
    EXPECT_EQ(device::max_lanes<4>(threadIdx.x ^ 2), threadIdx.x | 3);
  });
}

// Each thread copies one word of a step, and reads another thread's.
template <int kStages>
void stream_through_pipeline(int steps) {
  constexpr int kThreads = 64;
  using Stage = int[kThreads];
  std::vector<int> words(steps * kThreads);
  std::iota(words.begin(), words.end(), 0);
  simulate<Stage[kStages]>(kThreads, [&](Stage* stages) {
    device::Pipeline<Stage, kStages> pipeline(stages);
    const auto fill = [&](int step) {
      if (step >= steps) return;
      pipeline.copy(pipeline.stage(step)[threadIdx.x], &words[step * kThreads + threadIdx.x]);
    };
    pipeline.prime(fill);
    const int other = kThreads - 1 - static_cast<int>(threadIdx.x);
    for (int step = 0; step < steps; ++step) {
      pipeline.await();
      __syncthreads();
      fill(step + pipeline.kAhead);
      EXPECT_EQ(pipeline.stage(step)[other], step * kThreads + other);
      EXPECT_EQ(&pipeline.at(pipeline.after(step % kStages)), &pipeline.stage(step + 1));
      // Nothing later was waited for.
      if (step + 1 < steps) {
        EXPECT_EQ(pipeline.stage(step + 1)[threadIdx.x], -1);
      }
    }
  });
}

TEST(DevicePipeline, HandsOverEachStepInTurnAtAnyDepth) {
  for (const int steps : {0, 1, 2, 3, 9}) {
    stream_through_pipeline<2>(steps);
    stream_through_pipeline<3>(steps);
    stream_through_pipeline<5>(steps);
  }
}

}  // namespace
}  // namespace isobit::test
