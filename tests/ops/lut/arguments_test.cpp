#include <array>
#include <functional>

#include "support/backends.h"

namespace isobit::test {
namespace {

using Args = isobit_lut_dequantize_args;

class LutArguments : public testing::Test {
 protected:
  Args valid() {
    return {.struct_size = sizeof(Args),
            .format = ISOBIT_LUT_NF4,
            .dtype = ISOBIT_F32,
            .codes = codes_.data(),
            .block_size = 64,
            .absmax = floats_.data(),
            .count = 2,
            .out = out_.data()};
  }

  void expect_rejected(const std::string& message, const std::function<void(Args&)>& spoil) {
    Args args = valid();
    spoil(args);
    EXPECT_EQ(isobit_lut_dequantize(context_.get(), &args, nullptr), ISOBIT_INVALID_ARGUMENT);
    EXPECT_TRUE(contains(isobit_last_error(), "isobit_lut_dequantize: " + message));
    EXPECT_EQ(out_[0], 7.F) << message;
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  std::array<uint8_t, 1> codes_{0xf0};
  std::array<float, 256> floats_{3.F};
  std::array<float, 2> out_{7.F, 7.F};
};

TEST_F(LutArguments, EachFaultNamesItsArgumentAndWritesNothing) {
  expect_rejected("format is 0", [](Args& a) { a.format = 0; });
  expect_rejected("dtype is 5", [](Args& a) { a.dtype = ISOBIT_I32; });
  expect_rejected("count is -1", [](Args& a) { a.count = -1; });
  expect_rejected("first is 9223372036854775807", [](Args& a) { a.first = INT64_MAX; });
  expect_rejected("block_size is 16", [](Args& a) { a.block_size = 16; });
  expect_rejected("block_size is 96", [](Args& a) { a.block_size = 96; });
  expect_rejected("block_size is 8192", [](Args& a) { a.block_size = 8192; });
  expect_rejected("block_size is 0", [](Args& a) {
    a.format = ISOBIT_LUT_INT8_ROWS;
    a.block_size = 0;
  });
  expect_rejected("codes is null", [](Args& a) { a.codes = nullptr; });
  expect_rejected("out is null", [](Args& a) { a.out = nullptr; });
  expect_rejected("absmax is null", [](Args& a) { a.absmax = nullptr; });
  expect_rejected("table is null", [](Args& a) { a.format = ISOBIT_LUT_TABLE_16; });
  expect_rejected("table is set", [](Args& a) { a.table = a.absmax; });
  expect_rejected("absmax and absmax_codes", [&](Args& a) {
    a.absmax_codes = codes_.data();
    a.nested_block_size = 256;
  });
  expect_rejected("nested_block_size is 0", [&](Args& a) {
    a.nested_table = a.nested_absmax = std::exchange(a.absmax, nullptr);
    a.absmax_codes = codes_.data();
  });
  expect_rejected("args.struct_size is 0", [](Args& a) { a.struct_size = 0; });
}

TEST_F(LutArguments, NullContextAndNullArgsAreErrors) {
  const Args args = valid();
  EXPECT_EQ(isobit_lut_dequantize(nullptr, &args, nullptr), ISOBIT_INVALID_ARGUMENT);
  EXPECT_TRUE(contains(isobit_last_error(), "context is null"));
  EXPECT_EQ(isobit_lut_dequantize(context_.get(), nullptr, nullptr), ISOBIT_INVALID_ARGUMENT);
  EXPECT_TRUE(contains(isobit_last_error(), "args is null"));
}

TEST_F(LutArguments, ZeroElementsNeedNoPointers) {
  const Args args{
      .struct_size = sizeof(Args), .format = ISOBIT_LUT_FP4, .dtype = ISOBIT_F16, .block_size = 64};
  EXPECT_EQ(isobit_lut_dequantize(context_.get(), &args, nullptr), ISOBIT_OK);
}

TEST_F(LutArguments, ANewerStructWorksUntilItUsesANewField) {
  struct {
    Args known;
    int64_t added;
  } newer{valid(), 1};
  newer.known.struct_size = sizeof newer;
  EXPECT_EQ(isobit_lut_dequantize(context_.get(), &newer.known, nullptr), ISOBIT_UNSUPPORTED);
  newer.added = 0;
  ASSERT_EQ(isobit_lut_dequantize(context_.get(), &newer.known, nullptr), ISOBIT_OK);
  EXPECT_EQ(out_, (std::array{3.F, -3.F}));
}

// A caller that streams a tensor holds only the part in hand, so the rest may be anything.
TEST_F(LutArguments, OutMayLieOverCodesThatAreNotRead) {
  std::array<float, 3> memory{};
  auto* codes = reinterpret_cast<uint8_t*>(memory.data());
  codes[8] = 0xf0;
  Args args = valid();
  args.codes = codes;
  args.out = memory.data();
  args.first = 14;
  EXPECT_TRUE(contains(error_of([&] { lut_dequantize(context_, args); }), "out is codes"));
  args.first = 16;
  lut_dequantize(context_, args);
  EXPECT_EQ(memory[0], 3.F);
  EXPECT_EQ(memory[1], -3.F);
}

}  // namespace
}  // namespace isobit::test
