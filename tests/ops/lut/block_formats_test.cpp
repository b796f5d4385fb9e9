#include <set>

#include "operators/lut/adapters.h"
#include "ops/lut/model.h"
#include "support/backends.h"
#include "support/cpu_targets.h"

namespace isobit::test {
namespace {

using tools::Case;

struct Family {
  std::vector<tools::Recipe> (*cases)();
  tools::Tensors (*model)(const Case&);
};

constexpr Family kBlockFormats[] = {{tools::ggml_conformance_cases, ggml_model},
                                    {tools::mxfp4_conformance_cases, mxfp4_model},
                                    {tools::nvfp4_conformance_cases, nvfp4_model}};

void expect_model(const Context& context, const Family& family) {
  for (const tools::Recipe& recipe : family.cases()) {
    const Case given = recipe.make();
    ASSERT_EQ(tools::first_difference(tools::execute(context, given), family.model(given)), "")
        << recipe.name;
  }
}

class BlockFormats : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(BlockFormats);

TEST_P(BlockFormats, ConformanceCasesMatchTheModel) {
  for (const Family& family : kBlockFormats) expect_model(context(), family);
}

TEST_P(BlockFormats, RunInAGraph) {
  for (const Family& family : kBlockFormats) {
    const Case given = family.cases()[1].make();
    expect_outputs_from_graph(given, family.model(given));
  }
}

TEST_P(BlockFormats, RandomMxfp4ShapesMatchTheModelUnderEveryVariant) {
  tools::Generator random("mxfp4 shapes");
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t rows = random.between(1, 40) * (trial % 4 == 0 ? 1 : 8);
    const int64_t groups = random.between(1, 5);
    const Case given{{{"op", "mxfp4_dequantize"},
                      {"dtype", trial % 2 == 0 ? "bf16" : "f32"},
                      {"transpose", trial % 3 == 0 ? "0" : "1"}},
                     {{"blocks", random.bytes("U8", {2, rows, groups, 16})},
                      {"scales", random.bytes("U8", {2, rows, groups})}}};
    expect_outputs(given, mxfp4_model(given));
  }
}

TEST(BlockFormatCases, HoldEveryScaleByte) {
  for (const auto cases : {tools::mxfp4_conformance_cases, tools::nvfp4_conformance_cases}) {
    const std::vector<uint8_t> scales = cases()[0].make().tensor("scales").bytes;
    EXPECT_EQ(std::set(scales.begin(), scales.end()).size(), 256);
  }
}

TEST(LutOnCpu, ConformanceCasesMatchTheModelOnEveryTarget) {
  const auto expect_on_every_target = [](const Family& family) {
    for (const tools::Recipe& recipe : family.cases()) {
      const Case given = recipe.make();
      ASSERT_EQ(difference_on_cpu_targets(given, family.model(given)), "") << recipe.name;
    }
  };
  expect_on_every_target({tools::lut_conformance_cases, lut_model});
  for (const Family& family : kBlockFormats) expect_on_every_target(family);
}

TEST(BlockFormatArguments, EachFaultNamesItsArgument) {
  const Context on({.backend = ISOBIT_BACKEND_CPU});
  const auto ggml = [&](isobit_ggml_dequantize_args a) {
    return error_of([&] { ggml_dequantize(on, a); });
  };
  const auto mx = [&](isobit_mxfp4_dequantize_args a) {
    return error_of([&] { mxfp4_dequantize(on, a); });
  };
  const auto nv = [&](isobit_nvfp4_dequantize_args a) {
    return error_of([&] { nvfp4_dequantize(on, a); });
  };
  EXPECT_TRUE(contains(ggml({.type = 10}), "type is 10"));
  EXPECT_TRUE(
      contains(ggml({.type = ISOBIT_GGML_Q4_0, .dtype = ISOBIT_F16, .count = 1}), "out is null"));
  EXPECT_TRUE(contains(mx({.dtype = ISOBIT_F16, .columns = 48}), "columns is 48"));
  EXPECT_TRUE(
      contains(mx({.dtype = ISOBIT_F16, .matrices = 1, .rows = 1LL << 40, .columns = 1LL << 40}),
               "over 2^56 elements"));
  EXPECT_TRUE(contains(nv({.dtype = ISOBIT_F16}), "scaling is 0"));
  EXPECT_TRUE(contains(nv({.scaling = ISOBIT_NVFP4_DIVIDE, .dtype = ISOBIT_F16, .first = -1}),
                       "first is -1"));
}

}  // namespace
}  // namespace isobit::test
