// The sampling family's bits, on every back end.
#include <cmath>
#include <set>

#include "ops/sampling/model.h"
#include "ops/sampling/support.h"

namespace isobit::test {
namespace {

class SamplingOn : public BackendTest {
 protected:
  [[nodiscard]] bool is_simulated() const {
    return GetParam() == ISOBIT_BACKEND_SIM32 || GetParam() == ISOBIT_BACKEND_SIM64;
  }

  [[nodiscard]] std::set<int32_t> tokens_drawn(const Case& given) const {
    const Tensor tokens = tools::execute(context(), given).at("tokens");
    return {tokens.as<int32_t>().begin(), tokens.as<int32_t>().end()};
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(SamplingOn);

// The digests then hold the other back ends to the model.
TEST(SamplingModel, GivesEveryConformanceCasesBits) {
  for (const char* op : {"log_softmax", "token_logprobs", "sample"}) {
    for (const tools::Recipe& recipe : tools::sampling_conformance_cases(op)) {
      const Case given = recipe.make();
      EXPECT_EQ(tools::first_difference(on_cpu(given), sampling_model(given)), "") << recipe.name;
    }
  }
}

// From the known-answer tests of Random123.
TEST(SamplingModel, HasThePublishedGenerator) {
  EXPECT_EQ(philox_model({}, {}),
            (std::array<uint32_t, 4>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(
      philox_model({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      (std::array<uint32_t, 4>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(SamplingOn, RandomCasesMatchTheModel) {
  tools::Generator random(std::string("shapes on ") += tools::backend_name(GetParam()));
  for (int round = 0; round < (is_simulated() ? 6 : 18); ++round) {
    const Case given =
        sampling_case({.rows = is_simulated() ? 2 : 5,
                       .vocabulary = random.between(1, 7000),
                       .type = std::array{"F32", "F16", "BF16"}[random.between(0, 2)],
                       .values = static_cast<LogitValues>(round % 6),
                       .options = round % 4 == 3 ? "extreme" : "mixed",
                       .padding = random.between(0, 1)});
    SCOPED_TRACE(round);
    expect_outputs(given, sampling_model(given));
  }
}

TEST_P(SamplingOn, EachOperatorRunsFromAGraph) {
  for (const char* op : {"log_softmax", "token_logprobs", "sample"}) {
    const Case given = sampling_case({op, 2, 1100, "BF16"});
    expect_outputs_from_graph(given, sampling_model(given));
  }
}

TEST_P(SamplingOn, TheLargestVocabularyCanEndInTheChosenToken) {
  if (is_simulated()) GTEST_SKIP() << "too slow";
  // All are equally likely, so that the total mass is the largest that there can be.
  Case given = draws_from(std::vector<float>(1 << 20, 3), 1, {{"top_p", 0.75}});
  const auto words = philox_model({}, {});
  const auto token = static_cast<int32_t>(words[1] * 0x1p-32 * 0.75 * (1 << 20));
  expect_outputs(given, {{"tokens", Tensor::of("I32", {1}, std::vector{token})},
                         {"logprob", tensor_of("F32", {1}, {-20 * std::log(2.0)})}});
  given.tensors["logits"].as<float>().back() = 100;
  EXPECT_EQ(tokens_drawn(given), std::set{(1 << 20) - 1});
}

TEST_P(SamplingOn, MoreRowsThanOneRoundOfLaunchesTakes) {
  if (GetParam() == ISOBIT_BACKEND_SIM64) GTEST_SKIP() << "the rounds do not depend on the wave";
  for (const char* op : {"token_logprobs", "log_softmax", "sample"}) {
    const Case given = sampling_case({op, 1027, 5, "F16"});
    EXPECT_EQ(tools::first_difference(tools::execute(context(), given), sampling_model(given)), "");
    if (is_simulated()) break;  // All three share the loop, and the others are slow there.
  }
}

TEST_P(SamplingOn, TiesAtTheTopKBorderGoToTheLowerIds) {
  // Two tokens lead, and the rest of the row is tied. The zeros' signs must not count.
  std::vector<float> logits(1300, 0.F);
  logits[0] = logits[2] = -0.F;
  logits[1] = -1;
  logits[700] = logits[1299] = 0.125F;
  EXPECT_EQ(tokens_drawn(draws_from(logits, 24, {{"top_k", 4}})), (std::set{0, 2, 700, 1299}));
  EXPECT_EQ(tokens_drawn(draws_from(logits, 2, {{"top_k", 1}})), std::set{700});
  EXPECT_EQ(tokens_drawn(draws_from(logits, 2, {{"temperature", 0}})), std::set{700});
}

TEST_P(SamplingOn, TopPStopsAtTheTokenThatReachesItExactly) {
  const std::vector<float> logits{-INFINITY, 5, 5, 5, 5};
  EXPECT_EQ(tokens_drawn(draws_from(logits, 12, {{"top_p", 0.5}})), (std::set{1, 2}));
  EXPECT_EQ(tokens_drawn(draws_from(logits, 12, {{"top_p", 0x1.000002p-1}})), (std::set{1, 2, 3}));
}

TEST_P(SamplingOn, ASeededRowDoesNotDependOnItsNeighbours) {
  // Its neighbours have other options, and some have no distribution.
  const Case batch = sampling_case({"sample", 9, 2100, "BF16", LogitValues::kSpecial});
  const Tensors together = tools::execute(context(), batch);
  for (const int64_t row : {0, 7, 8}) {
    const auto row_of = [&](Tensors tensors) {
      for (auto& [name, tensor] : tensors) {
        const int64_t bytes = std::ssize(tensor.bytes) / tensor.shape[0];
        const auto first = tensor.bytes.begin() + row * bytes;
        tensor.bytes = std::vector(first, first + bytes);
        tensor.shape[0] = 1;
      }
      return tensors;
    };
    EXPECT_GE(together.at("tokens").as<int32_t>()[row], 0);
    expect_outputs({batch.attributes, row_of(batch.tensors)}, row_of(together));
  }
}

TEST_P(SamplingOn, AllThreeOperatorsGiveATokenTheSameBits) {
  Case given = sampling_case({"sample", 3, 3001, "F16"});
  const Tensors drawn = tools::execute(context(), given);
  given.attributes["op"] = "log_softmax";
  const Tensor every = tools::execute(context(), given).at("logprobs");
  for (int row = 0; row < 3; ++row) {
    EXPECT_EQ(every.as<uint32_t>()[row * 3001 + drawn.at("tokens").as<int32_t>()[row]],
              drawn.at("logprob").as<uint32_t>()[row]);
  }
  given.attributes["op"] = "token_logprobs";
  given.tensors["tokens"] = {"I32", {3, 1}, drawn.at("tokens").bytes};
  expect_outputs(given, {{"logprobs", {"F32", {3, 1}, drawn.at("logprob").bytes}}});
}

TEST_P(SamplingOn, ARowWithNoDistributionOrABadOptionHasNoToken) {
  for (const Case& given :
       {draws_from({1, NAN, 2}, 1), draws_from({1, INFINITY, 2}, 1, {{"temperature", 0}}),
        draws_from({-INFINITY, -INFINITY}, 1), draws_from({1, 2}, 1, {{"temperature", -1}}),
        draws_from({1, 2}, 1, {{"temperature", NAN}}), draws_from({1, 2}, 1, {{"top_p", NAN}}),
        draws_from({1, 2}, 1, {{"min_p", NAN}})}) {
    expect_outputs(given, {{"tokens", Tensor::of("I32", {1}, std::vector{-1})},
                           {"logprob", tensor_of("F32", {1}, {NAN})}});
  }
}

TEST_P(SamplingOn, LogSoftmaxLeavesTheEndOfAWiderRowAlone) {
  const Case given = sampling_case({"log_softmax", 2, 1024});
  for (const int64_t stride : {1025, 1028}) {
    tools::Frame frame(context(), given);
    const int64_t bytes = sampling_workspace_bytes(2, 1024);
    const isobit_log_softmax_args args{.dtype = ISOBIT_F32,
                                       .rows = 2,
                                       .vocabulary = 1024,
                                       .logits = frame.input("logits"),
                                       .logprobs = frame.output<float>("out", "F32", {2, stride}),
                                       .logprobs_stride = stride,
                                       .workspace = frame.workspace(bytes),
                                       .workspace_bytes = bytes};
    frame.reset(0);
    machine().record([&](isobit_stream on) { log_softmax(context(), args, on); })->replay();
    std::vector<double> expected = values_of(sampling_model(given).at("logprobs"));
    for (const int end : {2048, 1024}) expected.insert(expected.begin() + end, stride - 1024, 0);
    EXPECT_EQ(values_of(frame.outputs().at("out")), expected);
  }
}

}  // namespace
}  // namespace isobit::test
