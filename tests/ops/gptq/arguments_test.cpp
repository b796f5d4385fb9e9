#include <array>
#include <functional>

#include "support/backends.h"

namespace isobit::test {
namespace {

using Args = isobit_gptq_dequantize_args;
using Weight = isobit_gptq_weight;

class GptqArguments : public testing::Test {
 protected:
  Weight valid_weight() {
    return {.struct_size = sizeof(Weight),
            .format = ISOBIT_GPTQ_V2,
            .bits = 4,
            .scale_dtype = ISOBIT_F32,
            .rows = 2,
            .columns = 1,
            .group_size = 1,
            .qweight = &codes_,
            .qzeros = zeros_.data(),
            .scales = scales_.data()};
  }

  isobit_status call(const std::function<void(Weight&, Args&)>& change) {
    Weight weight = valid_weight();
    Args args{.struct_size = sizeof(Args),
              .weight = &weight,
              .layout = ISOBIT_GPTQ_KN,
              .dtype = ISOBIT_F32,
              .row_count = 2,
              .column_count = 1,
              .out = out_.data()};
    change(weight, args);
    return isobit_gptq_dequantize(context_.get(), &args, nullptr);
  }

  void expect_rejected(const std::string& message,
                       const std::function<void(Weight&, Args&)>& spoil) {
    EXPECT_EQ(call(spoil), ISOBIT_INVALID_ARGUMENT);
    EXPECT_TRUE(contains(isobit_last_error(), "isobit_gptq_dequantize: " + message));
    EXPECT_EQ(out_[0], 7.F) << message;
  }

  Weight indexed_weight() {
    Weight weight = valid_weight();
    weight.g_idx = g_idx_.data();
    return weight;
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  uint32_t codes_ = 0x53;
  std::array<uint32_t, 2> zeros_{1, 2};
  std::array<float, 2> scales_{10.F, 100.F};
  std::array<int32_t, 2> g_idx_{1, 0};
  std::array<int32_t, 2> buffer_{};
  std::array<float, 2> out_{7.F, 7.F};
};

TEST_F(GptqArguments, EachFaultOfTheWeightIsNamedAndNothingIsWritten) {
  expect_rejected("weight is null", [](Weight&, Args& a) { a.weight = nullptr; });
  expect_rejected("weight.struct_size is 0", [](Weight& w, Args&) { w.struct_size = 0; });
  expect_rejected("weight.format is 0", [](Weight& w, Args&) { w.format = 0; });
  expect_rejected("weight.bits is 5", [](Weight& w, Args&) { w.bits = 5; });
  expect_rejected("weight.bits is 8; for AWQ", [](Weight& w, Args&) {
    w.format = ISOBIT_GPTQ_AWQ;
    w.bits = 8;
  });
  expect_rejected("weight.g_idx is set", [&](Weight& w, Args&) {
    w = indexed_weight();
    w.format = ISOBIT_GPTQ_AWQ;
  });
  expect_rejected("weight.scale_dtype is 0", [](Weight& w, Args&) { w.scale_dtype = 0; });
  expect_rejected("weight.reserved", [](Weight& w, Args&) { w.reserved = 1; });
  expect_rejected("weight.rows is -1", [](Weight& w, Args&) { w.rows = -1; });
  expect_rejected("weight.rows x weight.columns",
                  [](Weight& w, Args&) { w.rows = w.columns = int64_t{1} << 40; });
  expect_rejected("weight.group_size is 0", [](Weight& w, Args&) { w.group_size = 0; });
  expect_rejected("weight.group_size is -2", [](Weight& w, Args&) { w.group_size = -2; });
  expect_rejected("weight.groups is 1", [](Weight& w, Args&) { w.groups = 1; });
  expect_rejected("weight.qweight is null", [](Weight& w, Args&) { w.qweight = nullptr; });
  expect_rejected("weight.qzeros is null", [](Weight& w, Args&) { w.qzeros = nullptr; });
  expect_rejected("weight.scales is null", [](Weight& w, Args&) { w.scales = nullptr; });
}

TEST_F(GptqArguments, EachFaultOfTheBlockIsNamedAndNothingIsWritten) {
  expect_rejected("layout is 0", [](Weight&, Args& a) { a.layout = 0; });
  expect_rejected("dtype is 5", [](Weight&, Args& a) { a.dtype = ISOBIT_I32; });
  expect_rejected("first_row is -1", [](Weight&, Args& a) { a.first_row = -1; });
  expect_rejected("column_count is 9223372036854775807",
                  [](Weight&, Args& a) { a.column_count = INT64_MAX; });
  expect_rejected("first_row + row_count is 3", [](Weight&, Args& a) { a.first_row = 1; });
  expect_rejected("first_column + column_count is 2", [](Weight&, Args& a) { a.first_column = 1; });
  expect_rejected("out is null", [](Weight&, Args& a) { a.out = nullptr; });
}

TEST_F(GptqArguments, APlanMustSuitTheWeightAndTheDevice) {
  const GptqPlan plan(context_, indexed_weight(), buffer_.data(), sizeof buffer_);
  expect_rejected("plan is for 2 rows in 2 groups", [&](Weight& w, Args& a) {
    a.plan = plan.get();
    w.group_size = 2;
  });
  expect_rejected("plan has a group index", [&](Weight& w, Args& a) {
    a.plan = plan.get();
    w.format = ISOBIT_GPTQ_AWQ;
  });
  const GptqPlan foreign(Context({.backend = ISOBIT_BACKEND_SIM32}), valid_weight(), nullptr, 0);
  expect_rejected("plan was made for another", [&](Weight&, Args& a) { a.plan = foreign.get(); });

  ASSERT_EQ(call([&](Weight&, Args& a) { a.plan = plan.get(); }), ISOBIT_OK);
  EXPECT_EQ(out_, (std::array{100.F, 40.F}));
}

TEST_F(GptqArguments, APlanNeedsItsBuffer) {
  EXPECT_EQ(gptq_plan_bytes(valid_weight()), 0);
  EXPECT_TRUE(contains(error_of([&] { GptqPlan(context_, indexed_weight(), buffer_.data(), 7); }),
                       "buffer_bytes is 7; the plan needs 8"));
  EXPECT_TRUE(contains(error_of([&] { GptqPlan(context_, indexed_weight(), nullptr, 8); }),
                       "buffer is null"));
  isobit_gptq_plan_destroy(nullptr);
}

TEST_F(GptqArguments, AGroupSizeBeyondTheRowsIsOneGroup) {
  ASSERT_EQ(call([](Weight& w, Args&) { w.group_size = INT64_MAX; }), ISOBIT_OK);
  EXPECT_EQ(out_, (std::array{20.F, 40.F}));
}

TEST_F(GptqArguments, ZeroElementsNeedNoPointers) {
  EXPECT_EQ(call([](Weight& w, Args& a) {
              w.qweight = w.qzeros = w.scales = a.out = nullptr;
              w.rows = a.row_count = 0;
            }),
            ISOBIT_OK);
}

TEST_F(GptqArguments, OutMayLieOnlyOverWhatTheBlockDoesNotRead) {
  expect_rejected("out is weight.scales", [&](Weight&, Args& a) { a.out = scales_.data(); });
  const GptqPlan plan(context_, indexed_weight(), buffer_.data(), sizeof buffer_);
  expect_rejected("out overlaps the plan's buffer", [&](Weight&, Args& a) {
    a.plan = plan.get();
    a.out = buffer_.data();
  });
  EXPECT_EQ(call([&](Weight& w, Args& a) {
              w.g_idx = reinterpret_cast<const int32_t*>(out_.data());
              a.plan = plan.get();
            }),
            ISOBIT_OK);
  ASSERT_EQ(call([&](Weight&, Args& a) {
              a.first_row = a.row_count = 1;
              a.out = scales_.data();
            }),
            ISOBIT_OK);
  EXPECT_EQ(scales_[0], 300.F);
}

}  // namespace
}  // namespace isobit::test
