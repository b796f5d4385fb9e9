// Random lives of sequences against a plain list of their states, through one captured graph.
#include <algorithm>
#include <array>

#include "support/backends.h"

namespace isobit::test {
namespace {

using Bytes = std::vector<uint8_t>;

// As in vLLM, a row of the cache is a page that holds both kinds of state, and some padding.
constexpr int kRows = 12;
constexpr int64_t kSsmBytes = 48;
constexpr int64_t kStateBytes = kSsmBytes + 22;
constexpr int64_t kPage = 80;
constexpr int32_t kPad = -7;
constexpr uint8_t kFiller = 0xee;

struct Sequence {
  int32_t row;
  Bytes state;
  bool is_reset = false;
};

// A step's indices, of a fixed length so that a graph can hold them.
struct Indices {
  std::array<int32_t, kRows> source;
  std::array<int32_t, kRows> destination;
  std::array<uint8_t, kRows> reset;
};

void fork_remove_reorder_or_reset(tools::Generator& random, std::vector<Sequence>& live) {
  const auto any = [&] { return live.begin() + random.between(0, std::ssize(live) - 1); };
  const int64_t action = live.empty() ? 0 : random.between(0, 5);
  if (action == 0 && live.size() < kRows) live.push_back({0, Bytes(kStateBytes), true});
  if (action == 1 && live.size() < kRows) live.push_back(Sequence(*any()));
  if (action == 2) live.erase(any());
  if (action == 3) *any() = {0, Bytes(kStateBytes), true};
  if (action > 3) {
    const auto first = any();
    std::iter_swap(first, any());
  }
}

class StateCache : public BackendTest {
 protected:
  // Sequence i goes to gathered row i if i < gathered_count, and otherwise to row head + i.
  void live_through(bool plans_on_device, int gathered_count) {
    const auto cache = machine().allocate(kRows * kPage);
    const auto gathered = machine().allocate(kRows * kPage);
    const auto layer = [&](int64_t offset, int64_t bytes) {
      return isobit_state_layer{0,     cache.get() + offset,    kRows, bytes,
                                kPage, gathered.get() + offset, kRows, kPage};
    };
    const Bytes layers = state_table(
        {layer(0, kSsmBytes), layer(kSsmBytes, 0), layer(kSsmBytes, kStateBytes - kSsmBytes)});
    const auto table = machine().allocate(std::ssize(layers));
    machine().copy(table.get(), layers.data(), std::ssize(layers));
    machine().fill(cache.get(), kFiller, kRows * kPage);

    Bytes host_plan(state_plan_bytes(kRows));
    const int64_t workspace_bytes = state_plan_workspace_bytes(kRows, kRows);
    const auto plan = machine().allocate(std::ssize(host_plan));
    const auto workspace = machine().allocate(workspace_bytes);
    const auto device_indices = machine().allocate(sizeof(Indices));
    const auto step_of = [&](const uint8_t* indices, void* into) {
      return isobit_state_plan_args{
          .rows = kRows,
          .count = kRows,
          .gathered_count = gathered_count,
          .source = reinterpret_cast<const int32_t*>(indices + offsetof(Indices, source)),
          .destination = reinterpret_cast<const int32_t*>(indices + offsetof(Indices, destination)),
          .reset = indices + offsetof(Indices, reset),
          .has_pad = 1,
          .pad = kPad,
          .plan = into,
          .plan_bytes = std::ssize(host_plan),
          .workspace = workspace.get(),
          .workspace_bytes = workspace_bytes};
    };
    const auto graph = machine().record([&](isobit_stream stream) {
      if (plans_on_device) state_plan(context(), step_of(device_indices.get(), plan.get()), stream);
      state_gather(context(),
                   {.plan = plan.get(), .table = table.get(), .in_place = gathered_count == 0},
                   stream);
    });

    tools::Generator random("cache" + std::to_string(gathered_count));
    std::vector<Sequence> live;
    for (int step = 0; step < 60; ++step) {
      for (int64_t n = random.between(0, 6); n > 0; --n) fork_remove_reorder_or_reset(random, live);
      const int64_t head = step % 4 == 0 ? random.between(0, kRows - std::ssize(live)) : 0;
      Indices indices{};
      indices.source.fill(kPad);
      for (int i = 0; i < std::ssize(live); ++i) {
        indices.source[i] = std::exchange(live[i].row, head + i);
        indices.destination[i] = live[i].row;
        indices.reset[i] = std::exchange(live[i].is_reset, false);
      }
      if (plans_on_device) {
        machine().copy(device_indices.get(), &indices, sizeof indices);
      } else {
        state_plan_write(step_of(reinterpret_cast<const uint8_t*>(&indices), host_plan.data()));
        machine().copy(plan.get(), host_plan.data(), std::ssize(host_plan));
      }

      Bytes expected(2 * kRows * kPage, kFiller);  // The cache, then the gathered rows.
      machine().fill(gathered.get(), kFiller, kRows * kPage);
      machine().copy(expected.data(), cache.get(), kRows * kPage);
      for (int i = 0; i < std::ssize(live); ++i) {
        const int row = i < gathered_count ? kRows + i : live[i].row;
        std::ranges::copy(live[i].state, expected.begin() + row * kPage);
      }
      graph->replay();
      Bytes got(expected.size());
      machine().copy(got.data(), cache.get(), kRows * kPage);
      machine().copy(got.data() + kRows * kPage, gathered.get(), kRows * kPage);
      ASSERT_EQ(got, expected) << "step " << step;

      // The model's layers now write each sequence's next state to its row.
      for (Sequence& sequence : live) {
        sequence.state = random.bytes("U8", {kStateBytes}).bytes;
        machine().copy(cache.get() + sequence.row * kPage, sequence.state.data(), kStateBytes);
      }
    }
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(StateCache);

TEST_P(StateCache, InPlaceFromHostPlans) { live_through(false, 0); }
TEST_P(StateCache, InPlaceFromDeviceIndices) { live_through(true, 0); }
TEST_P(StateCache, GatheredFromHostPlans) { live_through(false, 3); }
TEST_P(StateCache, GatheredFromDeviceIndices) { live_through(true, 2); }

}  // namespace
}  // namespace isobit::test
