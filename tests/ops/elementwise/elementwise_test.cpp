// The activations and the small steps against their formulas in f64.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using Values = std::vector<double>;
constexpr std::array kKinds{"silu", "gelu", "gelu_tanh", "relu2", "swiglu_oai"};

double activation_of(const std::string& kind, double x) {
  if (kind == "silu") return x / (1 + std::exp(-x));
  if (kind == "gelu") return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  if (kind == "relu2") return x < 0 ? 0 : x * x;
  if (kind == "gelu_tanh") {
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  }
  const double gate = std::min(x, 7.0);
  return gate / (1 + std::exp(-1.702 * gate));
}

// With the bound of docs/operators/elementwise.md, and one rounding for each step with `up`.
testing::AssertionResult follows_its_formula(const tools::Case& given, const tools::Tensor& y) {
  const std::string& kind = given.text("kind");
  const bool interleaved = given.integer("interleaved", 0) != 0;
  const Values x = input_values(given, "x");
  const Values up = input_values(given, "up");
  Values wanted;
  Values slack;
  for (size_t i = 0; i < x.size(); i += interleaved ? 2 : 1) {
    double factor = 1;
    if (interleaved || !up.empty()) {
      factor = interleaved ? x[i + 1] : up[i];
      if (kind == "swiglu_oai") factor = std::clamp(factor, -7.0, 7.0) + 1;
    }
    const double value = activation_of(kind, x[i]);
    wanted.push_back(value * factor);
    slack.push_back(
        std::abs(factor) * (3e-7 * std::abs(value) + 1e-7 * std::min(std::abs(x[i]), 1.0)) + 1e-44);
  }
  return is_near(y, wanted, slack);
}

TEST(Activations, FollowTheirFormulasOnEveryBf16AndOnRandomF32) {
  tools::Tensor every = tools::Tensor::make("BF16", {1, 1 << 16});
  for (uint16_t bits = 0; uint16_t& element : every.as<uint16_t>()) element = bits++;
  for (const std::string kind : kKinds) {
    const tools::Case all{{{"op", "activation"}, {"kind", kind}, {"dtype", "f32"}}, {{"x", every}}};
    for (const tools::Case& given : {all, case_of("activation", "x:f32:4x5003:1 kind=" + kind)}) {
      const tools::Tensors outputs = on_cpu(given);
      EXPECT_TRUE(follows_its_formula(given, outputs.at("y"))) << kind;
      EXPECT_EQ(difference_on_cpu_targets(given, outputs), "") << kind;
    }
  }
}

class ElementwiseTest : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(ElementwiseTest);

TEST_P(ElementwiseTest, ActivationsTakeUpInAnyLayout) {
  for (const std::string kind : kKinds) {
    for (const char* words :
         {"x:bf16:2x144:2 up:bf16:2x144:3 padding=8", "x:f32:2x37:2 up:f16:2x37:3 padding=3",
          "x:f16:2x80:3 interleaved=1 dtype=f32",
          "x:f32:2x27:3 interleaved=1 padding=1 dtype=bf16"}) {
      const tools::Case given = case_of("activation", words + (" kind=" + kind));
      const tools::Tensors outputs = on_cpu(given);
      EXPECT_TRUE(follows_its_formula(given, outputs.at("y"))) << kind << ' ' << words;
      expect_outputs(given, outputs);
    }
  }
}

TEST_P(ElementwiseTest, ActivationsWriteTheBytesOfLinearRound) {
  for (const char* words : {
           "x:bf16:3x392 up:bf16:3x392 kind=silu dtype=f32 rounded=standard keep_y=0",
           "x:f16:9x272:2 special:600 kind=swiglu_oai interleaved=1 rounded=high",
           "x:f32:2x131:-55 kind=relu2 dtype=bf16 rounded=high keep_y=0",
       }) {
    const tools::Case given = case_of("activation", words);
    expect_outputs(given, unfused_outputs(given));
    expect_outputs_from_graph(given, unfused_outputs(given));
  }
}

TEST_P(ElementwiseTest, AnEmbeddingScalesItsRowsAndGivesNaNsForOtherIds) {
  for (const std::string type : {"I32", "I64"}) {
    tools::Case given = case_of("embedding", "table:bf16:5x141 special scale=11.3 dtype=f16");
    const std::vector<int64_t> ids{4, -1, 0, 5, 4, type == "I64" ? (1LL << 32) + 1 : INT32_MIN};
    given.tensors["ids"] =
        type == "I64" ? tools::Tensor::of(type, {6}, ids)
                      : tools::Tensor::of(type, {6}, std::vector<int32_t>(ids.begin(), ids.end()));
    const Values table = input_values(given, "table");
    Values y;
    for (const int64_t id : ids) {
      for (int64_t i = 0; i < 141; ++i) {
        y.push_back(id < 0 || id > 4 ? NAN : round_f32(table[id * 141 + i] * 11.3F));
      }
    }
    expect_outputs(given, {{"y", tensor_of("F16", {6, 141}, y)}});
  }
}

TEST_P(ElementwiseTest, SumsAndProductsRoundOnceInF32) {
  const tools::Case sum = case_of("add", "x:f32:3x77 special other:bf16:3x77 special factor=0.3");
  tools::Case product = sum;
  product.attributes["op"] = "multiply";
  product.attributes["dtype"] = "bf16";
  Values sums = input_values(sum, "other");
  Values products = input_values(sum, "x");
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = std::fma(static_cast<float>(sums[i]), 0.3F, static_cast<float>(products[i]));
    products[i] = round_f32(products[i] * 0.3F);
  }
  expect_outputs(sum, {{"y", tensor_of("F32", {3, 77}, sums)}});
  expect_outputs(product, {{"y", tensor_of("BF16", {3, 77}, products)}});
}

TEST_P(ElementwiseTest, ASoftCapFollowsTanh) {
  const tools::Case given = case_of("soft_cap", "x:f32:2x1001:5 special cap=30");
  Values wanted = input_values(given, "x");
  Values slack;
  for (double& x : wanted)
    slack.push_back(5e-7 * std::abs(x = 30 * std::tanh(x / 30)) + 30 * 0x1p-149);
  const tools::Tensors outputs = on_cpu(given);
  EXPECT_TRUE(is_near(outputs.at("y"), wanted, slack));
  expect_outputs(given, outputs);
}

TEST(Elementwise, GivesTheSameBitsOnAnyNumberOfThreads) {
  const Context two({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 2});
  tools::Case given = case_of("activation", "x:bf16:21x4203 padding=3 kind=silu rounded=high");
  tools::Tensors expected = unfused_outputs(given);
  EXPECT_EQ(tools::first_difference(tools::execute(two, given), expected), "");
  given.attributes.erase("rounded");
  EXPECT_TRUE(follows_its_formula(given, tools::execute(two, given).at("y")));
}

TEST(Elementwise, NamesWhatIsWrong) {
  const auto error_in = [](const char* op, const char* words) {
    return error_of([&] { on_cpu(case_of(op, words)); });
  };
  EXPECT_TRUE(contains(error_in("activation", "x:f32:2x4 kind=tanh"), "'tanh', not silu"));
  EXPECT_TRUE(contains(error_in("activation", "x:f32:2x4 up:f32:2x3 kind=silu"), "'up'"));
  EXPECT_TRUE(contains(error_in("activation", "x:f32:2x4 kind=silu interleaved=1 in_place=1"),
                       "interleaved"));
  EXPECT_TRUE(contains(error_in("activation", "x:f32:2x0 kind=silu rounded=high"), "1 to 2^20"));
  EXPECT_TRUE(contains(error_in("add", "x:f32:2x4 other:f32:2x4 misalign=2"), "not aligned"));
  EXPECT_TRUE(
      contains(error_in("embedding", "ids:i64:2 table:f32:2x4 misalign=4"), "ids is not aligned"));
  for (const char* words : {"x:f32:4 cap=0", "x:f32:4 cap=-1", "x:f32:4 cap=3e38"}) {
    EXPECT_TRUE(contains(error_in("soft_cap", words), "cap must be"));
  }
}

}  // namespace
}  // namespace isobit::test
