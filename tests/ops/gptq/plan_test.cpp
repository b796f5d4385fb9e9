#include <functional>

#include "operators/gptq/adapters.h"
#include "ops/gptq/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::GptqSpec;

class GptqPlans : public BackendTest {
 protected:
  // 40 rows in 3 groups.
  static Case with_g_idx(const std::function<int32_t(int32_t)>& group_of) {
    tools::Generator random("plan");
    Case given = tools::make_gptq_case(random, {"v1", 4, 40, 16, 16, GptqSpec::kSequential});
    for (int32_t k = 0; k < 40; ++k) given.tensors["g_idx"].as<int32_t>()[k] = group_of(k);
    return given;
  }

  // The group size that the plan finds. The output must be right once g_idx has been overwritten.
  int64_t planned_group_size(const Case& given) const {
    tools::Frame frame(context(), given);
    isobit_gptq_weight weight = tools::bind_gptq_weight(frame);
    const int64_t bytes = gptq_plan_bytes(weight);
    EXPECT_EQ(bytes, 4 * weight.rows);
    const GptqPlan plan(context(), weight, frame.storage("plan", bytes), bytes, machine().stream());
    machine().fill(const_cast<int32_t*>(weight.g_idx), 0x7f, bytes);
    gptq_dequantize(context(), weight,
                    {.plan = plan.get(),
                     .layout = ISOBIT_GPTQ_KN,
                     .dtype = ISOBIT_F16,
                     .row_count = 40,
                     .column_count = 16,
                     .out = frame.output("out", "F16", {40, 16})});
    EXPECT_EQ(tools::first_difference(frame.outputs(), gptq_model(given)), "");
    return plan.info().group_size;
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(GptqPlans);

TEST_P(GptqPlans, FindWhetherTheGroupsAreSequential) {
  EXPECT_EQ(planned_group_size(with_g_idx([](int k) { return k / 16; })), 16);
  EXPECT_EQ(planned_group_size(with_g_idx([](int k) { return k / 19; })), 19);
  EXPECT_EQ(planned_group_size(with_g_idx([](int) { return 0; })), 40);
  EXPECT_EQ(planned_group_size(with_g_idx([](int) { return 1; })), 0);
  EXPECT_EQ(planned_group_size(with_g_idx([](int k) { return k % 3; })), 0);
  EXPECT_EQ(planned_group_size(with_g_idx([](int k) { return k == 39 ? 1 : k / 16; })), 0);
  EXPECT_EQ(planned_group_size(with_g_idx([](int k) { return std::min(k / 8, 2); })), 0);
}

TEST_P(GptqPlans, RefuseAGroupOutOfRangeWhichWithoutAPlanGivesNans) {
  for (const int32_t bad : {-1, 3, INT32_MAX, INT32_MIN}) {
    Case given = with_g_idx([&](int k) { return k == 37 ? bad : k / 16; });
    EXPECT_TRUE(contains(error_of([&] { tools::execute(context(), given); }),
                         "weight.g_idx[37] is " + std::to_string(bad) + "; the groups are 0 to 2"));
    given.attributes["plan"] = "0";
    const tools::Tensors expected = gptq_model(given);
    ASSERT_EQ(expected.at("out").as<uint16_t>()[size_t{37} * 16], 0x7fff);
    expect_outputs(given, expected);
  }
}

}  // namespace
}  // namespace isobit::test
