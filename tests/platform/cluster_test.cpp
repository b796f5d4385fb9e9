// Clusters in the simulator: what a correct kernel gets, and the faults that it must show.
#include "platform/cluster.h"

#include <vector>

#include "runtime/context.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

struct Mailbox {
  platform::Vector letter;
  platform::Gate gate;
};

// body(mailbox) runs in two clusters.
template <class Body>
void run_in_clusters(const Body& body, int blocks = 3) {
  const Context context({.backend = ISOBIT_BACKEND_SIM32});
  const auto run = [](const void* erased, void* shared) {
    (*static_cast<const Body*>(erased))(*static_cast<Mailbox*>(shared));
  };
  sim::run_clusters(context.get()->device, {blocks, 2}, {run, &body, 32, sizeof(Mailbox)});
}

// Each block sends its number to the next, or `offset` places past that, and gives what it then
// holds.
std::vector<uint32_t> pass_on(unsigned offset, bool syncs, bool awaits, uint32_t bytes = 16) {
  std::vector<uint32_t> held(6);
  run_in_clusters([&](Mailbox& own) {
    const unsigned number = 3 * blockIdx.y + blockIdx.x;
    if (threadIdx.x == 0) platform::set_up(own.gate, 1);
    if (syncs) platform::sync_cluster();
    if (threadIdx.x == 0) {
      platform::arrive_and_expect(own.gate, bytes);
      platform::send((blockIdx.x + 1) % 3 + offset, own.letter, {{number}}, own.gate);
    }
    __syncthreads();
    if (awaits) platform::await_sent(own.gate, 0);
    held[number] = own.letter.word[0];
    platform::sync_cluster();
  });
  return held;
}

TEST(Clusters, AVectorArrivesAtTheWaitForIt) {
  EXPECT_EQ(pass_on(0, true, true), (std::vector<uint32_t>{2, 0, 1, 5, 3, 4}));
  EXPECT_EQ(pass_on(0, true, false), std::vector<uint32_t>(6, 0xffffffff));
}

TEST(Clusters, MisuseIsReported) {
  EXPECT_TRUE(contains(error_of([] { pass_on(0, false, true); }), "has not been set up"));
  EXPECT_TRUE(contains(error_of([] { pass_on(1, true, true); }), "not in its cluster"));
  EXPECT_TRUE(contains(error_of([] { pass_on(0, true, true, 32); }), "no thread will open"));
  const auto part_ways = [](Mailbox& /*own*/) {
    if (threadIdx.x == 0) return platform::sync_cluster();
    __syncthreads();
  };
  EXPECT_TRUE(contains(error_of([&] { run_in_clusters(part_ways); }), "wait at another"));
  // Those that pass the block's barrier do so after block 0 has ended.
  const auto too_late = [](Mailbox& own) {
    if (threadIdx.x == 0) platform::set_up(own.gate, 2);
    platform::sync_cluster();
    if (blockIdx.x == 0) return;
    __syncthreads();
    if (threadIdx.x == 0) platform::arrive_in(0, own.gate);
  };
  EXPECT_TRUE(contains(error_of([&] { run_in_clusters(too_late); }), "has ended"));
  const auto to_itself = [](Mailbox& own) {
    if (threadIdx.x != 0) return;
    platform::set_up(own.gate, 1);
    platform::arrive_and_expect(own.gate, 16);
    platform::send(0, own.letter, {}, own.gate);
    platform::await_sent(own.gate, 0);
  };
  EXPECT_TRUE(contains(error_of([&] { run_in_clusters(to_itself, 1); }), "cluster of one block"));
}

}  // namespace
}  // namespace isobit::test
