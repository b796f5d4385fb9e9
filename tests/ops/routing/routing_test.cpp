#include <cmath>
#include <set>

#include "operators/linear/adapters.h"
#include "operators/routing/adapters.h"
#include "ops/routing/model.h"
#include "support/backends.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::RouteValues;
using tools::Tensor;
using tools::Tensors;

class RoutingOn : public BackendTest {
 protected:
  [[nodiscard]] Tensors run(const Case& given) const { return tools::execute(context(), given); }

  // Of one token, with two experts chosen.
  void expect_route(const std::vector<float>& logits, const std::string& score,
                    const std::vector<int32_t>& ids, const std::vector<double>& weights) const {
    expect_outputs({{{"op", "route"}, {"top_k", "2"}, {"score", score}, {"normalize", "1"}},
                    {{"logits", Tensor::of("F32", {1, std::ssize(logits)}, logits)}}},
                   {{"expert_ids", Tensor::of("I32", {1, 2}, ids)},
                    {"weights", tensor_of("F32", {1, 2}, weights)}});
  }

  tools::Generator generator_{"routing tests"};
};
ISOBIT_TEST_ON_EVERY_BACKEND(RoutingOn);

TEST_P(RoutingOn, EveryOptionOfRouteMatchesF64) {
  for (int options = 0; options < 32; ++options) {
    const auto has = [&](int bit) { return (options >> bit & 1) != 0; };
    const int64_t experts = 8 * generator_.between(2, 12);
    const Case given =
        make_route_case(generator_, {.tokens = 3,
                                     .experts = experts,
                                     .top_k = generator_.between(1, 8),
                                     .score = has(0) ? "sigmoid" : "softmax",
                                     .normalize = has(1),
                                     .biased = has(2),
                                     .type = std::array{"F32", "F16", "BF16"}[options % 3],
                                     .values = has(3) ? RouteValues::kTied : RouteValues::kPlain,
                                     .groups = has(4) ? 4 : 1,
                                     .padding = options % 5});
    const Routed expected = route_model(given);
    const Tensors found = run(given);
    const auto ids = found.at("expert_ids").as<int32_t>();
    ASSERT_EQ(std::vector(ids.begin(), ids.end()), expected.ids) << options;
    for (size_t i = 0; i < ids.size(); ++i) {
      EXPECT_NEAR(found.at("weights").as<float>()[i] / expected.weights[i], 1, 1e-6) << options;
    }
    if (options == 0) expect_outputs_from_graph(given, found);
  }
}

TEST_P(RoutingOn, TiesAtTheTopKBorderGoToTheLowerIds) {
  std::vector<float> logits(100, -1);
  logits[37] = -0.F;
  logits[66] = logits[69] = logits[98] = 0;
  expect_route(logits, "softmax", {37, 66}, {0.5, 0.5});
}

TEST_P(RoutingOn, ScoresThatRoundToTheSameStillFollowTheirLogits) {
  expect_route({-300, 0, -200}, "softmax", {1, 2}, {1, 0});
  expect_route({30, 40, 50}, "sigmoid", {2, 1}, {0.5, 0.5});
  expect_route({-300, -400, -200}, "sigmoid", {2, 0}, {0, 0});
}

TEST_P(RoutingOn, ANaNIsChosenAndShowsInTheWeights) {
  expect_route({1, 2, NAN}, "softmax", {2, 1}, {NAN, NAN});
  expect_route({1, 2, -NAN}, "sigmoid", {2, 1}, {NAN, NAN});
  expect_route({-INFINITY, -INFINITY, -INFINITY}, "softmax", {0, 1}, {NAN, NAN});
  expect_route({-INFINITY, -INFINITY, 7}, "softmax", {2, 0}, {1, 0});
}

TEST_P(RoutingOn, TheIdsAreDistinctAndInRangeWhateverTheLogits) {
  const Tensors found = run(make_route_case(
      generator_, {20, 8, 4, "softmax", true, true, "F32", RouteValues::kSpecial, 4}));
  const auto ids = found.at("expert_ids").as<uint32_t>();
  for (auto row = ids.begin(); row != ids.end(); row += 4) {
    const std::set distinct(row, row + 4);
    EXPECT_EQ(distinct.size(), 4);
    EXPECT_LT(*distinct.rbegin(), 8);
  }
}

TEST_P(RoutingOn, ExpertSumHasTheModelsBits) {
  for (const tools::Recipe& recipe : tools::expert_sum_conformance_cases()) {
    const Case given = recipe.make();
    SCOPED_TRACE(recipe.name);
    expect_outputs(given, expert_sum_model(given));
  }
  const Case given = make_expert_sum_case(generator_, {2, 9, 16});
  expect_outputs_from_graph(given, expert_sum_model(given));
}

TEST_P(RoutingOn, ATokensOutputDoesNotChangeWithItsExpertsLoad) {
  constexpr int64_t kTokens = 35;
  const Case product = make_linear_case(generator_, {.format = "bf16",
                                                     .rows = 2 * kTokens,
                                                     .outputs = 16,
                                                     .inputs = 128,
                                                     .experts = 4,
                                                     .top_k = 2});
  // The last token's row of the layer's output, with this many others that choose its experts.
  const auto last_row = [&](int64_t sharing) {
    std::vector<float> logits;
    for (int64_t token = 0; token < kTokens; ++token) {
      const float side = token < sharing || token == kTokens - 1 ? 1 : -1;
      logits.insert(logits.end(), {side, -side, 2 * side, -2 * side});
    }
    const Tensors routed =
        run({{{"op", "route"}, {"top_k", "2"}, {"score", "softmax"}, {"normalize", "1"}},
             {{"logits", Tensor::of("F32", {kTokens, 4}, logits)}}});
    Case grouped = product;
    grouped.tensors["expert_ids"].bytes = routed.at("expert_ids").bytes;
    const std::vector<double> y =
        values_of(run({{{"op", "expert_sum"}, {"dtype", "f32"}},
                       {{"x", run(grouped).at("y")}, {"weights", routed.at("weights")}}})
                      .at("y"));
    return std::vector(y.end() - 16, y.end());
  };
  const std::vector<double> alone = last_row(0);
  EXPECT_EQ(std::set(alone.begin(), alone.end()).size(), 16);
  for (const int64_t sharing : {16, 34}) EXPECT_EQ(last_row(sharing), alone) << sharing;
}

TEST(RouteArguments, EachFaultIsNamed) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  tools::Generator generator("faults");
  const Case sound = make_route_case(generator, {.experts = 12, .groups = 4});
  for (const auto& [name, value, message] : std::vector<std::array<std::string, 3>>{
           {"top_k", "0", "top_k is 0"},
           {"top_k", "7", "top_k is 7, but there are 6 experts to choose from"},
           {"groups", "5", "groups is 5; it must divide the 12 experts"},
           {"top_groups", "5", "top_groups is 5, but there are 4 groups"},
           {"scale", "-1", "scale must be finite and not negative"},
           {"score", "tanh", "not softmax or sigmoid"}}) {
    Case given = sound;
    given.attributes[name] = value;
    EXPECT_TRUE(contains(error_of([&] { tools::execute(context, given); }), message));
  }
  const Case wide = make_route_case(generator, {.experts = 1025});
  EXPECT_TRUE(contains(error_of([&] { tools::execute(context, wide); }), "experts is 1025"));
}

}  // namespace
}  // namespace isobit::test
