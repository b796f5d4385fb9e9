// The written sequence, bit for bit, and its distance from the formula.
#include <cmath>

#include "ops/attention/model.h"
#include "ops/attention/support.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::AttentionSpec;
using tools::Case;

// Of the rows that are not NaN, which must be the same ones.
double error_of_attention(const Case& given) {
  const std::vector<double> got = values_of(on_cpu(given).at("out"));
  const std::vector<double> exact = attention_in_f64(given);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got[i]) != std::isnan(exact[i])) return INFINITY;
    if (std::isnan(got[i])) continue;
    errors += std::pow(got[i] - exact[i], 2);
    squares += std::pow(exact[i], 2);
  }
  return std::sqrt(errors / squares);
}

TEST(Attention, TheConformanceCasesFollowTheSequence) {
  int checked = 0;
  for (const tools::Recipe& recipe : tools::attention_conformance_cases()) {
    Case given = recipe.make();
    given.attributes.erase("softcap");  // The model has no tanh. The formula's tests cover it.
    EXPECT_EQ(difference_on_cpu_targets(given, attention_model(given)), "") << recipe.name;
    ++checked;
  }
  for (const tools::Recipe& recipe : tools::append_conformance_cases()) {
    const Case given = recipe.make();
    if (given.has_tensor("q")) continue;  // These equal the separate calls: see fusion_test.cpp.
    EXPECT_EQ(difference_on_cpu_targets(given, append_model(given)), "") << recipe.name;
    ++checked;
  }
  EXPECT_GE(checked, 17);
}

TEST(Attention, EveryWidthAndOptionIsNearTheFormula) {
  const char* const types[] = {"BF16", "F16", "F32"};
  const std::vector<tools::Metadata> options{
      {},
      {{"causal", "0"}},
      {{"window", "1"}},
      {{"window", "20"}, {"page_size", "3"}},
      {{"softcap", "0.7"}, {"page_size", "16"}, {"page_list", "1"}}};
  for (int i = 0; i < 32; ++i) {
    AttentionSpec spec{.sequences = {{3, 135}, {2, 2}},
                       .heads = 1 + i % 2,
                       .width = 8 + 8 * i,
                       .value_width = i % 4 == 3 ? 256 - 8 * i : 0,
                       .type = types[i % 3],
                       .sinks = i % 7 < 3,
                       .attributes = options[i % options.size()]};
    spec.attributes["dtype"] = "f32";
    EXPECT_LT(error_of_attention(attention_case(spec)), 2.7e-3) << spec.width;
  }
}

// FlashAttention-2's error is at least that of rounding its result to bf16, 1.66e-3.
TEST(Attention, LongSequencesAndADominantKeyStayWithinTwiceTheRoundingOfBf16) {
  EXPECT_LT(error_of_attention(attention_case({.sequences = {{2, 32768}}, .width = 16})), 3.3e-3);
  for (const double score : {4, 8, 12, 100}) {
    Case given = attention_case({.sequences = {{4, 700}}, .heads = 1, .type = "F32"});
    given.attributes["dtype"] = "bf16";
    for (size_t token = 0; token < 4; ++token) given.tensors["q"].as<float>()[64 * token] = 8;
    for (size_t key = 0; key < 700; ++key) {
      given.tensors["k"].as<float>()[64 * key] = key == 130 ? static_cast<float>(score) : 0;
    }
    EXPECT_LT(error_of_attention(given), 3.3e-3) << score;
  }
}

TEST(Attention, WhatIsNotFiniteReachesOnlyTheQueriesThatSeeIt) {
  for (const char* name : {"q", "k", "v"}) {
    for (const char* cap : {"0", "20"}) {
      Case given = attention_case({.sequences = {{20, 140}},
                                   .width = 8,
                                   .type = "F32",
                                   .attributes = {{"window", "5"}, {"softcap", cap}}});
      const auto values = given.tensors[name].as<float>();
      values[values.size() - 110] = NAN;
      values[values.size() - 20] = -INFINITY;
      EXPECT_LT(error_of_attention(given), 3e-3) << name;
    }
  }
}

TEST(Attention, SizesFarFromOneAndExtremeSinksKeepTheirAccuracy) {
  for (const int exponent : {-40, 40}) {
    Case given = attention_case(
        {.sequences = {{3, 140}}, .heads = 4, .width = 16, .type = "F32", .sinks = true});
    for (float& x : given.tensors["q"].as<float>()) x = std::ldexp(x, exponent);
    for (float& x : given.tensors["k"].as<float>()) x = std::ldexp(x, -exponent);
    for (float& x : given.tensors["v"].as<float>()) x = std::ldexp(x, 2 * exponent);
    given.tensors["sinks"] = tensor_of("F32", {4}, {-INFINITY, INFINITY, 500, -500});
    EXPECT_LT(error_of_attention(given), 3e-3) << exponent;
  }
}

class AttentionEverywhere : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(AttentionEverywhere);

TEST_P(AttentionEverywhere, RandomShapesFollowTheSequence) {
  tools::Generator random("shapes");
  const int rounds = GetParam() == ISOBIT_BACKEND_GPU ? 60 : 3;
  for (int round = 0; round < rounds; ++round) {
    AttentionSpec spec;
    for (int64_t i = random.between(1, 3); i > 0; --i) {
      const auto queries = static_cast<int32_t>(random.between(0, round < 3 ? 5 : 70));
      const auto keys = static_cast<int32_t>(random.between(0, round < 3 ? 280 : 900));
      spec.sequences.push_back({queries, keys});
    }
    spec.kv_heads = round < 3 ? 1 : random.between(1, 2);
    spec.heads = spec.kv_heads * random.between(1, 5);
    spec.width = 8 * random.between(1, 32);
    spec.value_width = 8 * random.between(1, round < 3 ? 8 : 32);
    spec.sinks = round % 3 == 1;
    spec.attributes["page_size"] = concat(random.between(0, 20));
    if (round % 2 == 1) spec.attributes["window"] = concat(random.between(1, 200));
    const Case given = attention_case(spec);
    expect_outputs(given, attention_model(given));
  }
}

TEST_P(AttentionEverywhere, TheIntegerRouteHasTheSameBitsAndNoFloatVariant) {
  const Case given = attention_case({.sequences = {{3, 20}}, .width = 16});
  const Context integers({.backend = GetParam(), .integer_route = 1});
  tools::BoundCase bound(integers, given);
  for (const Launch& launch : bound.run()) EXPECT_EQ(launch.variant, "generic");
  EXPECT_TRUE(bound.frame().outputs_equal(attention_model(given)));
}

TEST_P(AttentionEverywhere, BothCallsCanBeCaptured) {
  const Case given = attention_case({.sequences = {{1, 200}}, .width = 16});
  expect_outputs_from_graph(given, attention_model(given));
}

}  // namespace
}  // namespace isobit::test
