#include <array>
#include <utility>

#include "support/backends.h"

namespace isobit::test {
namespace {

using Args = isobit_lut_quantize_args;

class LutQuantizeArguments : public testing::Test {
 protected:
  Args valid() {
    return {.format = ISOBIT_LUT_NF4,
            .dtype = ISOBIT_F32,
            .x = x_.data(),
            .count = 64,
            .block_size = 64,
            .codes = codes_.data(),
            .absmax = &absmax_,
            .absmax_codes = &absmax_code_,
            .nested_table = isobit_lut_dynamic_table(),
            .nested_absmax = &nested_absmax_,
            .nested_block_size = 256,
            .nested_offset = &offset_,
            .workspace = workspace_.data(),
            .workspace_bytes = std::ssize(workspace_)};
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  std::array<float, 64> x_{2};
  std::array<uint8_t, 32> codes_{};
  float absmax_ = -1;
  uint8_t absmax_code_ = 0;
  float nested_absmax_ = -1;
  float offset_ = -1;
  std::vector<char> workspace_ = std::vector<char>(lut_quantize_workspace_bytes(1));
};

TEST_F(LutQuantizeArguments, EachErrorNamesItsArgumentAndWritesNothing) {
  const std::pair<const char*, void (*)(Args&)> faults[] = {
      {"format is 0", [](Args& a) { a.format = 0; }},
      {"format is 5", [](Args& a) { a.format = ISOBIT_LUT_INT8_ROWS; }},
      {"dtype is 5", [](Args& a) { a.dtype = ISOBIT_I32; }},
      {"count is -1", [](Args& a) { a.count = -1; }},
      {"block_size is 16", [](Args& a) { a.block_size = 16; }},
      {"block_size is 96", [](Args& a) { a.block_size = 96; }},
      {"block_size is 8192", [](Args& a) { a.block_size = 8192; }},
      {"x is null", [](Args& a) { a.x = nullptr; }},
      {"codes is null", [](Args& a) { a.codes = nullptr; }},
      {"absmax is null", [](Args& a) { a.absmax = nullptr; }},
      {"table is null", [](Args& a) { a.format = ISOBIT_LUT_TABLE_16; }},
      {"table is set", [](Args& a) { a.table = a.nested_table; }},
      {"absmax_codes is null", [](Args& a) { a.absmax_codes = nullptr; }},
      {"nested_table is null", [](Args& a) { a.nested_table = nullptr; }},
      {"nested_absmax is null", [](Args& a) { a.nested_absmax = nullptr; }},
      {"nested_offset is null", [](Args& a) { a.nested_offset = nullptr; }},
      {"nested_block_size is 0", [](Args& a) { a.nested_block_size = 0; }},
      {"workspace is null", [](Args& a) { a.workspace = nullptr; }},
      {"workspace_bytes is", [](Args& a) { --a.workspace_bytes; }},
  };
  for (const auto& [message, spoil] : faults) {
    Args args = valid();
    spoil(args);
    EXPECT_TRUE(contains(error_of([&] { lut_quantize(context_, args); }), message));
    EXPECT_EQ(absmax_, -1) << message;
  }
  lut_quantize(context_, valid());
  EXPECT_EQ(absmax_, 2);
  EXPECT_EQ(offset_, 2);
  EXPECT_EQ(nested_absmax_, 0);
  EXPECT_EQ(isobit_lut_dynamic_table()[absmax_code_], 0);
}

TEST_F(LutQuantizeArguments, NestingAloneIsCheckedToo) {
  EXPECT_TRUE(contains(error_of([&] { lut_nest_scales(context_, {.blocks = -1}); }), "blocks is"));
  EXPECT_TRUE(contains(
      error_of([&] { lut_nest_scales(context_, {.blocks = 1, .nested_block_size = 256}); }),
      "absmax is null"));
}

TEST_F(LutQuantizeArguments, NoElementsNeedNoBuffers) {
  EXPECT_NO_THROW(
      lut_quantize(context_, {.format = ISOBIT_LUT_FP4, .dtype = ISOBIT_F16, .block_size = 64}));
  EXPECT_NO_THROW(lut_nest_scales(context_, {.nested_block_size = 256}));
}

TEST(LutQuantizeWorkspace, NeverShrinksAsBlocksGrow) {
  int64_t previous = 0;
  for (int shift = 2; shift < 56; ++shift) {
    for (const int64_t step : {-1, 0, 1}) {
      const int64_t bytes = lut_quantize_workspace_bytes((int64_t{1} << shift) + step);
      EXPECT_GE(bytes, previous);
      previous = bytes;
    }
  }
  EXPECT_TRUE(contains(error_of([] { lut_quantize_workspace_bytes(-1); }), "blocks is -1"));
}

}  // namespace
}  // namespace isobit::test
