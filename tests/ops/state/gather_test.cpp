#include <sys/mman.h>

#include <array>

#include "operators/state/adapters.h"
#include "ops/state/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Generator;

constexpr std::array kOperators{"state_gather", "state_plan"};

class State : public BackendTest {
 protected:
  std::shared_ptr<uint8_t> upload(const std::vector<uint8_t>& bytes) {
    auto memory = machine().allocate(std::ssize(bytes));
    machine().copy(memory.get(), bytes.data(), std::ssize(bytes));
    return memory;
  }

  std::vector<uint8_t> download(const uint8_t* memory, int64_t count) {
    std::vector<uint8_t> bytes(count);
    machine().copy(bytes.data(), memory, count);
    return bytes;
  }

  std::shared_ptr<uint8_t> plan_of(const std::vector<int32_t>& source,
                                   isobit_state_plan_args args) {
    args.source = source.data();
    args.count = std::ssize(source);
    std::vector<uint8_t> plan(args.plan_bytes = state_plan_bytes(args.count));
    args.plan = plan.data();
    state_plan_write(args);
    return upload(plan);
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(State);

// With the conformance run, this ties every built-in digest to the model.
TEST_P(State, ConformanceCasesMatchTheModel) {
  for (const char* op : kOperators) {
    for (const tools::Recipe& recipe : tools::state_conformance_cases(op)) {
      const Case given = recipe.make();
      EXPECT_EQ(tools::first_difference(tools::execute(context(), given), state_model(given)), "")
          << recipe.name;
    }
  }
}

TEST_P(State, RandomStepsMatchTheModel) {
  Generator random("state options");
  for (int trial = 0; trial < 80; ++trial) {
    const tools::StateSpec spec{.layers = random.between(1, 3),
                                .rows = random.between(1, 24),
                                .width = trial % 10 == 0 ? 4100 : random.between(1, 40),
                                .conv_width = random.between(0, 9)};
    Case given = tools::make_state_case(random, kOperators[trial % 2], spec);
    const int64_t count = random.between(0, spec.rows);
    tools::add_random_step(random, count, trial % 3 == 0 ? 0 : random.between(0, count), given);
    if (trial % 5 < 2) given.attributes["per_layer"] = "1";
    if (trial % 7 == 0) given.attributes["misalign"] = std::to_string(random.between(1, 15));
    SCOPED_TRACE(trial);
    if (trial % 10 == 0) {
      expect_outputs(given, state_model(given));
    } else {
      ASSERT_EQ(tools::first_difference(tools::execute(context(), given), state_model(given)), "");
    }
  }
}

TEST_P(State, WildIndicesOnTheDeviceMoveNothingAndAreReported) {
  Generator random("wild");
  std::array<int, 2> seen{};
  for (int trial = 0; trial < 30; ++trial) {
    Case given = tools::make_state_case(random, "state_plan", {.layers = 1, .width = 4});
    tools::add_random_step(random, 8, trial % 3, given);
    given.attributes["report_faults"] = "1";
    const int32_t wild = std::array{INT32_MIN, -2, 8, INT32_MAX, 3}[trial % 5];
    given.tensors[trial % 2 == 0 ? "source" : "destination"].as<int32_t>()[5] = wild;
    if (trial % 11 == 0) given.attributes["zero_row"] = std::to_string(wild);
    const tools::Tensors expected = state_model(given);
    ASSERT_EQ(tools::first_difference(tools::execute(context(), given), expected), "") << trial;
    for (int kind = 0; kind < 2; ++kind) seen[kind] += expected.at("faults").bytes[kind];
  }
  EXPECT_GT(seen[ISOBIT_STATE_FAULT_ROW], 0);
  EXPECT_GT(seen[ISOBIT_STATE_FAULT_DUPLICATE], 0);
}

TEST_P(State, APlanThatDoesNotFitTheLayerMovesNothingAndIsReported) {
  const std::vector<uint8_t> before{1, 2, 3, 4};
  const auto states = upload(before);
  const isobit_state_layer layer{.states = states.get(), .rows = 4, .row_bytes = 1};
  for (const auto& plan :
       {plan_of({4}, {.rows = 5}), plan_of({0, 0}, {.rows = 4, .gathered_count = 1}),
        upload(std::vector<uint8_t>(64, 0xff))}) {
    const auto faults = upload(std::vector<uint8_t>(ISOBIT_STATE_FAULT_BYTES));
    state_gather(context(), {.plan = plan.get(), .layer = &layer, .faults = faults.get()});
    EXPECT_EQ(download(states.get(), 4), before);
    EXPECT_EQ(download(faults.get(), 3), (std::vector<uint8_t>{0, 0, 1}));
  }
}

TEST_P(State, APlanThatWasCutShortMovesNothingAndIsReported) {
  const auto states = upload({1, 2, 3, 4});
  const isobit_state_layer layer{.states = states.get(), .rows = 4, .row_bytes = 1};
  const auto whole = plan_of({1, 0}, {.rows = 4});
  constexpr int64_t kUsed = 32 + 3 * 8;  // A header, and the three moves of a swap.
  for (const int64_t bytes : {int64_t{32}, kUsed - 1, kUsed}) {
    const auto plan = upload(download(whole.get(), bytes));
    const auto faults = upload(std::vector<uint8_t>(ISOBIT_STATE_FAULT_BYTES));
    state_gather(
        context(),
        {.plan = plan.get(), .layer = &layer, .faults = faults.get(), .plan_bytes = bytes});
    EXPECT_EQ(download(states.get(), 1)[0], bytes < kUsed ? 1 : 2) << bytes;
    EXPECT_EQ(download(faults.get(), 3)[ISOBIT_STATE_FAULT_PLAN], bytes < kUsed ? 1 : 0) << bytes;
  }
}

// The rows are pages that fault if they are touched at all.
class StateOnHost : public State {};
ISOBIT_TEST_ON(StateOnHost, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32);

TEST(StateLaunches, OneServesAnyNumberOfLayers) {
  Generator random("launches");
  for (const int64_t layers : {1, 36, 130}) {
    Case given = tools::make_state_case(random, "state_gather", {.layers = layers, .width = 4});
    tools::add_random_step(random, 4, 2, given);
    const Context simulator({.backend = ISOBIT_BACKEND_SIM32});
    EXPECT_EQ(tools::BoundCase(simulator, given).run().size(), 1U) << layers;
  }
}

TEST_P(StateOnHost, RowsInPlaceAndPaddedRowsAreNeitherReadNorWritten) {
  constexpr int64_t kPage = 1 << 16;
  auto* pages = static_cast<uint8_t*>(
      mmap(nullptr, 5 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + 3 * kPage, 2 * kPage, PROT_READ | PROT_WRITE), 0);
  const isobit_state_layer layer{.states = pages, .rows = 5, .row_bytes = 64, .row_stride = kPage};
  const std::vector<int32_t> source{1, 4, 3, 0, 2};
  const std::vector<int32_t> destination{1, 3, 4, 2, 0};
  const isobit_state_plan_args step{.rows = 5, .destination = destination.data(), .has_pad = 1};
  pages[3 * kPage] = 33;
  const auto plan = plan_of(source, step);
  state_gather(context(), {.plan = plan.get(), .layer = &layer});
  EXPECT_EQ(pages[4 * kPage], 33);

  isobit_state_plan_args on_device = step;
  std::vector<uint8_t> workspace(on_device.workspace_bytes = state_plan_workspace_bytes(5, 5));
  on_device.workspace = workspace.data();
  on_device.count = 5;
  on_device.source = source.data();
  on_device.plan = plan.get();
  on_device.plan_bytes = state_plan_bytes(5);
  state_plan(context(), on_device);
  state_gather(context(), {.plan = plan.get(), .layer = &layer});
  EXPECT_EQ(pages[3 * kPage], 33);
  EXPECT_EQ(pages[4 * kPage], 0);
  munmap(pages, 5 * kPage);
}

class StateOnGpu : public State {};
ISOBIT_TEST_ON(StateOnGpu, ISOBIT_BACKEND_GPU);

TEST_P(StateOnGpu, RowsBeyondTwoToThe32Bytes) {
  constexpr int64_t kStride = (int64_t{1} << 31) + (1 << 20);
  constexpr int64_t kBytes = 40'000;
  const auto states = machine().allocate(3 * kStride + kBytes);
  const auto gathered = machine().allocate(2 * kStride + kBytes);
  const auto table =
      upload(state_table({{0, states.get(), 4, kBytes, kStride, gathered.get(), 3, kStride}}));
  const std::vector<int32_t> destination{0, 0, 0, 2, 3};
  const auto plan =
      plan_of({1, 3, 0, 3, 2}, {.rows = 4, .gathered_count = 3, .destination = destination.data()});
  Generator random("far");
  for (const std::string& variant : variants("state_gather")) {
    std::array<std::vector<uint8_t>, 4> rows;
    for (int row = 0; row < 4; ++row) {
      rows[row] = random.bytes("U8", {kBytes}).bytes;
      machine().copy(states.get() + row * kStride, rows[row].data(), kBytes);
    }
    state_gather(tools::with_variant(context(), "state_gather", variant),
                 {.plan = plan.get(), .table = table.get()}, machine().stream());
    for (int row = 0; row < 4; ++row) {
      EXPECT_TRUE(download(states.get() + row * kStride, kBytes) == rows[row < 2 ? row : 5 - row])
          << "row " << row << " of variant '" << variant << "'";
    }
    EXPECT_TRUE(download(gathered.get() + kStride, kBytes) == rows[3]) << variant;
    EXPECT_TRUE(download(gathered.get() + 2 * kStride, kBytes) == rows[0]) << variant;
  }
}

}  // namespace
}  // namespace isobit::test
