#include <algorithm>
#include <numeric>
#include <vector>

#include "platform/lanes.h"
#include "runtime/context.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

constexpr int kThreads = 128;

class Simulator : public BackendTest {
 protected:
  // body(shared) runs as a kernel with kThreads ints of shared memory.
  template <class Body>
  void launch(int blocks, const Body& body, uint64_t seed = 0) {
    Device device = context().get()->device;
    device.seed = seed;
    const auto run = [](const void* erased, void* shared) {
      (*static_cast<const Body*>(erased))(static_cast<int*>(shared));
    };
    sim::run_grid(device, {blocks}, {run, &body, kThreads, kThreads * sizeof(int)});
  }

  [[nodiscard]] static int wave() { return GetParam() == ISOBIT_BACKEND_SIM64 ? 64 : 32; }
};
ISOBIT_TEST_ON(Simulator, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_SIM64);

TEST_P(Simulator, OrderIsShuffledAndFollowsTheSeed) {
  const auto order = [&](uint64_t seed) {
    std::vector<unsigned> ids;
    launch(5, [&](int*) { ids.push_back(blockIdx.x * blockDim.x + threadIdx.x); }, seed);
    return ids;
  };
  std::vector<unsigned> sorted(5 * kThreads);
  std::iota(sorted.begin(), sorted.end(), 0);
  EXPECT_TRUE(std::ranges::is_permutation(order(1), sorted));
  EXPECT_NE(order(1), sorted);
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
}

TEST_P(Simulator, OnlyABarrierMakesSharedMemorySafeToRead) {
  for (const bool with_barrier : {true, false}) {
    std::vector<int> poisoned(3);
    launch(3, [&](int* shared) {
      shared[threadIdx.x] = 1;
      if (with_barrier) __syncthreads();
      poisoned[blockIdx.x] += shared[kThreads - 1 - threadIdx.x] == -1 ? 1 : 0;
    });
    EXPECT_EQ(poisoned, std::vector<int>(3, with_barrier ? 0 : kThreads / 2));
  }
}

TEST_P(Simulator, ShufflesStayWithinTheirGroup) {
  launch(1, [&](int*) {
    const unsigned t = threadIdx.x;
    EXPECT_EQ(platform::wave_size(), wave());
    EXPECT_EQ(platform::shuffle<16>(t, t + 19), t / 16 * 16 + (t + 3) % 16);
    EXPECT_EQ(platform::shuffle_xor<32>(t, 17), t ^ 17);
    if (wave() == 64) {
      EXPECT_EQ(platform::shuffle_xor<64>(t, 32), t ^ 32);
    }
  });
}

TEST_P(Simulator, MisusedExchangesAreReported) {
  const auto reads_a_returned_lane = [](int*) {
    if (threadIdx.x != 7) platform::shuffle<32>(0, 7);
  };
  EXPECT_TRUE(contains(error_of([&] { launch(1, reads_a_returned_lane); }), "not in the exchange"));
  const auto diverges = [](int*) {
    if (threadIdx.x < 16) platform::shuffle<16>(0, 0);
    __syncthreads();
  };
  EXPECT_TRUE(contains(error_of([&] { launch(1, diverges); }), "waits at a barrier"));
  const auto assumes_64 = [](int*) { platform::shuffle_xor<64>(0, 32); };
  EXPECT_EQ(error_of([&] { launch(1, assumes_64); }) == "no error", wave() == 64);
}

}  // namespace
}  // namespace isobit::test
