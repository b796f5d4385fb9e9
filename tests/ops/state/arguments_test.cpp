#include <array>
#include <functional>

#include "support/backends.h"

namespace isobit::test {
namespace {

TEST(StateArguments, EachFaultOfAPlanNamesItsArgumentAndWritesNothing) {
  using Args = isobit_state_plan_args;
  const std::array<int32_t, 4> rows{0, 2, 2, 9};
  const std::vector<uint8_t> untouched(state_plan_bytes(3), 7);
  const auto reject = [&](const char* message, const std::function<void(Args&)>& spoil) {
    std::vector<uint8_t> plan = untouched;
    Args args{.rows = 4,
              .count = 3,
              .source = rows.data(),
              .plan = plan.data(),
              .plan_bytes = std::ssize(plan)};
    spoil(args);
    EXPECT_TRUE(contains(error_of([&] { state_plan_write(args); }), message));
    EXPECT_EQ(plan, untouched) << message;
  };
  reject("source[2] is 9, but the cache has 4 rows", [](Args& a) { ++a.source; });
  reject("head + 2 is 4", [](Args& a) { a.head = 2; });
  reject("head is -1", [](Args& a) { a.head = -1; });
  reject("destination[2] is 2, and so is", [](Args& a) { a.destination = a.source; });
  reject("destination[2] is 9", [](Args& a) { a.destination = a.source + 1; });
  reject("zero_row is 9", [](Args& a) { a.zero_row = a.source + 3; });
  reject("gathered_count is 4", [](Args& a) { a.gathered_count = 4; });
  reject("plan_bytes is 72; these sizes need 88", [](Args& a) { a.count = 4; });
  reject("rows is 2147483648", [](Args& a) { a.rows = int64_t{1} << 31; });
  reject("source is null", [](Args& a) { a.source = nullptr; });
  reject("plan is null", [](Args& a) { a.plan = nullptr; });
}

TEST(StateArguments, EachFaultOfALayerNamesItsArgument) {
  using Layer = isobit_state_layer;
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  std::array<uint8_t, 64> memory{};
  const Layer valid{.states = memory.data(), .rows = 2, .row_bytes = 8};
  const auto reject = [&](const std::string& message, const std::function<void(Layer&)>& spoil) {
    Layer layer = valid;
    spoil(layer);
    EXPECT_TRUE(contains(error_of([&] { state_table({valid, layer}); }), "layers[1]: " + message));
    EXPECT_TRUE(
        contains(error_of([&] { state_gather(context, {.plan = memory.data(), .layer = &layer}); }),
                 message));
  };
  reject("states is null", [](Layer& l) { l.states = nullptr; });
  reject("gathered is null", [](Layer& l) { l.gathered_rows = 1; });
  reject("row_stride is 7", [](Layer& l) { l.row_stride = 7; });
  reject("row_bytes is -1", [](Layer& l) { l.row_bytes = -1; });
  reject("rows is -1", [](Layer& l) { l.rows = -1; });

  EXPECT_TRUE(
      contains(error_of([&] { state_gather(context, {}); }), "layer and table are both null"));
  EXPECT_TRUE(
      contains(error_of([&] { state_gather(context, {.layer = &valid}); }), "plan is null"));
  EXPECT_EQ(isobit_state_table_write(&valid, 1, memory.data(), 8), ISOBIT_INVALID_ARGUMENT);
  EXPECT_TRUE(contains(isobit_last_error(), "table_bytes is 8"));
  const isobit_state_plan_args small{
      .rows = 100, .plan = memory.data(), .plan_bytes = 64, .workspace = memory.data()};
  EXPECT_TRUE(contains(error_of([&] { state_plan(context, small); }), "workspace_bytes is 0"));
}

TEST(StateArguments, RowsMayInterleaveButNotOverlap) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  std::array<uint8_t, 64> memory{};
  std::array<uint8_t, 64> plan{};
  const auto layer = [&](int states, int gathered) {
    return isobit_state_layer{0, &memory.at(states), 4, 4, 16, &memory.at(gathered), 2, 16};
  };
  const auto gather = [&](isobit_state_layer one, isobit_state_gather_args args = {}) {
    args.plan = args.plan == nullptr ? plan.data() : args.plan;
    args.layer = &one;
    return error_of([&] { state_gather(context, args); });
  };
  EXPECT_EQ(gather(layer(0, 4)), "no error");
  EXPECT_TRUE(contains(gather(layer(0, 0)), "layer.gathered is layer.states"));
  EXPECT_TRUE(contains(gather(layer(0, 35)), "layer.gathered overlaps layer.states"));
  EXPECT_EQ(gather(layer(0, 0), {.in_place = 1}), "no error");
  EXPECT_TRUE(contains(gather(layer(0, 4), {.plan = &memory[8]}), "layer.states overlaps plan"));
  EXPECT_TRUE(contains(gather(layer(0, 4), {.faults = &memory[12]}), "faults overlaps"));
  EXPECT_TRUE(contains(gather(layer(0, 4), {.plan_bytes = 31}), "plan_bytes is 31"));

  const auto table = [](const std::vector<isobit_state_layer>& layers) {
    return error_of([&] { state_table(layers); });
  };
  EXPECT_EQ(table({layer(0, 4), layer(8, 12)}), "no error");
  EXPECT_TRUE(contains(table({layer(0, 4), layer(8, 10)}), "layers[1]: gathered overlaps states"));
  EXPECT_TRUE(
      contains(table({layer(0, 4), layer(8, 32)}), "layers[1].gathered overlaps layers[0].states"));
}

}  // namespace
}  // namespace isobit::test
