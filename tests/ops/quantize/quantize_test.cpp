#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#include "files/safetensors.h"
#include "operators/quantize/adapters.h"
#include "ops/quantize/model.h"
#include "support/backends.h"
#include "support/command.h"
#include "support/cpu_targets.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Generator;
using tools::make_quantize_case;
using tools::Tensor;
using tools::Tensors;
using Spec = tools::QuantizeSpec;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

Tensor floats(const std::vector<float>& values) {
  return Tensor::of("F32", {std::ssize(values)}, values);
}

// One block. Zeros fill it, so that the vector kernels take it.
Case block_of(const std::string& table, std::vector<float> values) {
  values.resize(32);
  return {{{"op", "lut_quantize"}, {"table", table}, {"block_size", "32"}},
          {{"x", floats(values)}}};
}

Tensors one_block(std::vector<uint8_t> codes, uint8_t filler, float absmax) {
  codes.resize(16, filler);
  return {{"codes", Tensor::of("U8", {16}, codes)}, {"absmax", floats({absmax})}};
}

class LutQuantize : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(LutQuantize);

// With the conformance run, this ties every built-in digest to the model.
TEST(LutQuantizeOnCpu, ConformanceCasesMatchTheModelOnEveryTarget) {
  for (const tools::Recipe& recipe : tools::quantize_conformance_cases()) {
    const Case given = recipe.make();
    ASSERT_EQ(difference_on_cpu_targets(given, quantize_model(given)), "") << recipe.name;
  }
}

TEST_P(LutQuantize, RandomOptionsMatchTheModelUnderEveryVariant) {
  constexpr std::array kTables{"nf4", "fp4", "table16", "table256", "dynamic"};
  constexpr std::array kTypes{"f32", "f16", "bf16"};
  Generator random("quantize options");
  for (int trial = 0; trial < 30; ++trial) {
    Spec spec{kTables[trial % 5], kTypes[trial % 3], random.between(1, 9000)};
    spec.block_size = int64_t{32} << trial % 8;
    if (trial % 4 == 0) spec.nested_block_size = int64_t{32} << random.between(0, 3);
    spec.values = static_cast<Spec::Values>(random.between(0, spec.dtype == "f32" ? 2 : 1));
    Case given = make_quantize_case(random, spec);
    if (trial % 7 == 0) given.attributes["misalign"] = std::to_string(random.between(1, 15));
    SCOPED_TRACE(trial);
    expect_outputs(given, quantize_model(given));
  }
}

// The kernels for the built-in tables sort values into cells of width 1/15 first.
TEST_P(LutQuantize, ValuesBesideEachFifteenthMatchTheModel) {
  std::vector<float> values;
  for (int k = -15; k <= 15; ++k) {
    float value = static_cast<float>(k) / 15;
    for (int step = 0; step < 15; ++step) value = std::nextafter(value, -1.F);
    values.push_back(1);
    for (int step = 0; step < 31; ++step, value = std::nextafter(value, 1.F)) {
      values.push_back(value);
    }
  }
  for (const char* table : {"nf4", "fp4"}) {
    Case given = block_of(table, {});
    given.tensors["x"] = floats(values);
    expect_outputs(given, quantize_model(given));
  }
}

TEST_P(LutQuantize, TiesGoToTheSmallerNf4ValueAndTheSmallerFp4Magnitude) {
  const float up = 0x1.45f5fep-5F;     // Half of NF4's entry 8.
  const float down = -0x1.74f0e2p-5F;  // Half of its entry 6.
  expect_outputs(
      block_of("nf4", {1, -1, up, std::nextafter(up, 1.F), down, std::nextafter(down, 0.F)}),
      one_block({0xf0, 0x78, 0x67}, 0x77, 1));
  const float tie = 1.F / 384;
  const float past = std::nextafter(tie, 1.F);
  expect_outputs(block_of("fp4", {1, -1, tie, past, -tie, -past, -0.F, -1e-40F}),
                 one_block({0x3b, 0x01, 0x89, 0x08}, 0x00, 1));
}

TEST_P(LutQuantize, ABlockWithNoUsableReciprocalTakesTheCodeOfZero) {
  const float canonical_nan = std::bit_cast<float>(0x7fffffff);
  for (const auto& [table, zeros] : {std::pair{"nf4", 0x77}, {"fp4", 0x00}}) {
    expect_outputs(block_of(table, {-0.F}), one_block({}, zeros, 0));
    expect_outputs(block_of(table, {-0x1p-128F, 0x1p-129F}), one_block({}, zeros, 0x1p-128F));
    expect_outputs(block_of(table, {-1, -kInfinity}), one_block({}, zeros, kInfinity));
    expect_outputs(block_of(table, {kInfinity, -kNaN, -1}), one_block({}, zeros, canonical_nan));
  }
  expect_outputs(block_of("nf4", {-0x1.000008p-128F}), one_block({0x07}, 0x77, 0x1.000008p-128F));
}

TEST_P(LutQuantize, ACustomTableMayRepeatEntriesOrHaveOnesThatAreNotFinite) {
  Case given = block_of("", {1, -1, 0.25F, 0.3F, -0.25F, -0.2F});
  std::vector<float> table{kNaN, 0.5F, kInfinity, -0.F, 0.5F, 0.F, -0.5F, -kInfinity};
  table.resize(16, 1e30F);
  given.tensors["table"] = floats(table);
  expect_outputs(given, one_block({0x16, 0x31, 0x63}, 0x33, 1));
  given.tensors["table"] = floats(std::vector<float>(16, kNaN));
  expect_outputs(given, one_block({}, 0x00, 1));
}

// A midpoint in f32, or even in f64, would lose the tiny entry and see a tie.
TEST_P(LutQuantize, NearestIsExact) {
  Case given = block_of("", {1, 0.5F});
  std::vector<float> table(16, 1);
  table[5] = -1e-30F;
  given.tensors["table"] = floats(table);
  expect_outputs(given, one_block({0x00}, 0x55, 1));
}

TEST_P(LutQuantize, DequantizingAndQuantizingAgainChangesNothing) {
  Generator random("round trip");
  for (const char* table : {"nf4", "fp4"}) {
    Case given = make_quantize_case(random, {table, "f32", 4096});
    Case back{given.attributes, tools::execute(context(), given)};
    back.attributes.merge(tools::Metadata{{"count", "4096"}, {"dtype", "f32"}});
    back.attributes["op"] = "lut_dequantize";
    const Tensor plain = given.tensors["x"] = tools::execute(context(), back).at("out");
    back.tensors = tools::execute(context(), given);
    EXPECT_TRUE(std::ranges::equal(tools::execute(context(), back).at("out").as<float>(),
                                   plain.as<float>()));
  }
}

TEST_P(LutQuantize, RunsInAGraphOnItsOwnStream) {
  Generator random("graph");
  const Case given = make_quantize_case(random, {"table16", "bf16", 20001, 32, 256});
  expect_outputs_from_graph(given, quantize_model(given));
}

// Enough scales for several CPU threads and for a sum in two launches, and on a GPU in three.
TEST_P(LutQuantize, ManyScalesHaveTheSameMeanEverywhere) {
  Generator random("many scales");
  const int64_t count = GetParam() == ISOBIT_BACKEND_GPU ? (1 << 24) + 4097 : 140001;
  const Case given =
      make_quantize_case(random, {"scales", "f32", count, 64, 256, Spec::kCancelling});
  const Tensors got = tools::execute(context(), given);
  EXPECT_GT(got.at("nested_offset").as<float>()[0], 0);
  EXPECT_EQ(got.at("nested_offset").as<float>()[0], offset_model(given.tensor("absmax")));
  EXPECT_EQ(
      tools::first_difference(got, tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given)),
      "");
}

TEST_P(LutQuantize, TheCallersRoundingModeChangesNothing) {
  Generator random("rounding mode");
  const Case given = make_quantize_case(random, {"table16", "f32", 4096, 32, 32, Spec::kBorders});
  const Tensors expected = quantize_model(given);
  std::fesetround(FE_UPWARD);
  const Tensors got = tools::execute(context(), given);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(tools::first_difference(got, expected), "");
}

TEST(DynamicTable, IsTheOneThatBitsandbytesWrote) {
  int found = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(source_root() / "tools/isobit/sample")) {
    if (entry.path().extension() != ".safetensors") continue;
    for (const auto& [name, tensor] : tools::read_tensors(entry.path()).tensors) {
      if (!name.ends_with(".nested_quant_map")) continue;
      EXPECT_EQ(tensor, tools::dynamic_table());
      ++found;
    }
  }
  EXPECT_GT(found, 0);
}

}  // namespace
}  // namespace isobit::test
