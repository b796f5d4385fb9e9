#include <array>
#include <cstring>

#include "operators/ngram/adapters.h"
#include "ops/ngram/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Generator;
using tools::make_ngram_case;
using tools::NgramSpec;
using tools::Tensor;

constexpr std::array kOperators{"bigram_hash", "ngram_hash", "bigram_embed", "ngram_embed",
                                "ngram_commit"};

Tensor list(const std::vector<int32_t>& values) {
  return Tensor::of("I32", {std::ssize(values)}, values);
}

class Ngram : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(Ngram);

// With the conformance run, this ties every built-in digest to the model.
TEST_P(Ngram, ConformanceCasesMatchTheModel) {
  for (const char* op : kOperators) {
    for (const tools::Recipe& recipe : tools::ngram_conformance_cases(op)) {
      const Case given = recipe.make();
      EXPECT_EQ(tools::first_difference(tools::execute(context(), given), ngram_model(given)), "")
          << recipe.name;
    }
  }
}

TEST_P(Ngram, RandomOptionsMatchTheModelUnderEveryVariant) {
  Generator random("ngram options");
  const auto coin = [&] { return random.next() % 2 == 0; };
  for (int trial = 0; trial < 90; ++trial) {
    const std::string op = kOperators[trial % 5];
    NgramSpec spec{.count = random.between(1, 200),
                   .token_type = std::array{"U16", "I32", "I64"}[trial % 3],
                   .vocabulary = coin() ? 10 : 65536,
                   .sequences = coin() ? 0 : random.between(1, 40),
                   .history = coin() || op == "ngram_commit",
                   .slots = coin(),
                   .modulus = random.between(1, 60),
                   .order = random.between(2, 6),
                   .columns = random.between(1, 7),
                   .combine = coin() ? "xor" : "add",
                   .barrier_from = static_cast<int>(random.between(-1, 1)),
                   .table_type = std::array{"F32", "F16", "BF16"}[random.between(0, 2)],
                   .width = random.between(1, 12) * (trial % 4 == 0 ? 1 : 8),
                   .sign_rows = coin() ? 0 : random.between(1, 20),
                   .special_values = coin(),
                   .misalign = trial % 7 == 0 ? static_cast<int>(random.between(1, 15)) : 0};
    spec.token_map = spec.vocabulary == 10 && coin();
    Case given = make_ngram_case(random, op, spec);
    if (coin()) given.attributes["current_multiplier"] = "-1640531535";
    if (coin()) given.attributes["previous_multiplier"] = "19";
    if (coin()) given.tensors.erase("accepted");
    SCOPED_TRACE(trial);
    expect_outputs(given, ngram_model(given));
  }
}

// With multipliers of 1, 100 and 10000, an id spells out its window.
TEST_P(Ngram, BarriersHideTheirOwnStepAndOlderOnes) {
  Case given{{{"op", "ngram_hash"}, {"combine", "add"}, {"pad", "99"}, {"barrier", "7"}},
             {{"tokens", list({2, 7, 3, 4, 5})},
              {"history", Tensor::of<int32_t>("I32", {1, 2}, {-1, 1})},
              {"multipliers", Tensor::of<int64_t>("I64", {1, 3}, {1, 100, 10000})},
              {"moduli", Tensor::of<int64_t>("I64", {1}, {1000000})},
              {"row_offsets", Tensor::of<int64_t>("I64", {1}, {0})}}};
  expect_outputs(
      given,
      {{"ids", Tensor::of<int64_t>("I64", {5, 1}, {990102, 999999, 999903, 990304, 30405})}});
  given.attributes["barrier_from"] = "1";
  expect_outputs(
      given, {{"ids", Tensor::of<int64_t>("I64", {5, 1}, {990102, 10207, 999903, 990304, 30405})}});
}

TEST_P(Ngram, EachFaultIsReportedAndNoneIsInvented) {
  const auto faults_of = [&](const char* op, bool faulty) {
    Generator random("faults");
    Case given = make_ngram_case(random, op,
                                 {.count = 200,
                                  .token_type = "I64",
                                  .sequences = 40,
                                  .history = true,
                                  .slots = true,
                                  .token_map = true,
                                  .faulty = faulty});
    given.attributes["report_faults"] = "1";
    expect_outputs(given, ngram_model(given));
    return tools::execute(context(), given).at("faults").bytes;
  };
  using Bytes = std::vector<uint8_t>;
  EXPECT_EQ(faults_of("ngram_embed", true), (Bytes{1, 1, 1, 1, 1, 0, 0, 0}));
  EXPECT_EQ(faults_of("ngram_commit", true), (Bytes{1, 0, 0, 1, 1, 1, 0, 0}));
  for (const char* op : kOperators) EXPECT_EQ(faults_of(op, false), Bytes(8)) << op;
}

TEST_P(Ngram, PaddingTokensAreNoFault) {
  Generator random("padding");
  Case given = make_ngram_case(random, "ngram_hash", {.count = 4, .columns = 1, .token_map = true});
  given.attributes["report_faults"] = "1";
  given.tensors["tokens"] = list({1, 2, INT32_MAX, -5});
  given.tensors["offsets"] = list({0, 2, 2});
  const tools::Tensors got = tools::execute(context(), given);
  EXPECT_EQ(tools::first_difference(got, ngram_model(given)), "");
  EXPECT_EQ(got.at("ids").as<int64_t>()[3], 0);
  EXPECT_EQ(got.at("faults").bytes, std::vector<uint8_t>(8));
}

TEST_P(Ngram, RunsInAGraph) {
  Generator random("graph");
  for (const char* op : kOperators) {
    const Case given = make_ngram_case(random, op, {.count = 99, .sequences = 7, .history = true});
    expect_outputs_from_graph(given, ngram_model(given));
  }
}

// Three sequences advance by random chunks, each followed by wrong guesses that are rejected.
TEST_P(Ngram, AnySplitWithRejectedTokensGivesTheIdsOfTheWhole) {
  constexpr int kLength = 30;
  Generator random("splits");
  for (const char* op : {"bigram_hash", "ngram_hash"}) {
    Case step = make_ngram_case(
        random, op,
        {.count = 3 * kLength, .vocabulary = 9, .order = 4, .token_map = true, .barrier_from = 1});
    step.tensors["offsets"] = list({0, kLength, 2 * kLength, 3 * kLength});
    const Tensor text = step.tensor("tokens");
    const Tensor whole = ngram_model(step).at("ids");
    const size_t per_token = whole.bytes.size() / text.count();
    step.tensors["history"] = random.integers("I32", {5, 3}, 0, 8);  // Of earlier sequences.
    step.tensors["slots"] = list({4, 0, 2});
    step.tensors["fresh"] = Tensor::of<uint8_t>("U8", {3}, {1, 1, 1});

    for (std::array<int, 3> done{}; done != std::array{kLength, kLength, kLength};) {
      std::vector<int32_t> tokens;
      std::vector<int32_t> offsets{0};
      std::vector<int32_t> accepted;
      for (int b = 0; b < 3; ++b) {
        accepted.push_back(random.between(0, std::min(5, kLength - done[b])));
        const auto next = text.as<int32_t>().subspan(b * kLength + done[b], accepted[b]);
        tokens.insert(tokens.end(), next.begin(), next.end());
        for (int64_t n = random.between(0, 2); n > 0; --n) tokens.push_back(random.between(0, 8));
        offsets.push_back(tokens.size());
      }
      step.tensors["tokens"] = list(tokens);
      step.tensors["offsets"] = list(offsets);
      step.tensors["accepted"] = list(accepted);
      step.attributes["op"] = op;
      const Tensor ids = tools::execute(context(), step).at("ids");
      for (int b = 0; b < 3; ++b) {
        const auto* got = ids.bytes.data() + offsets[b] * per_token;
        ASSERT_TRUE(std::equal(got, got + accepted[b] * per_token,
                               whole.bytes.data() + (b * kLength + done[b]) * per_token))
            << op << ", sequence " << b << " from token " << done[b];
        done[b] += accepted[b];
      }
      step.attributes["op"] = "ngram_commit";
      step.tensors["history"] = tools::execute(context(), step).at("history");
      step.tensors.erase("fresh");
    }
  }
}

class NgramOnGpu : public BackendTest {};
ISOBIT_TEST_ON(NgramOnGpu, ISOBIT_BACKEND_GPU);

// The table is blank but for its last rows, so an offset that wraps finds nothing. With rows of one
// byte the ids pass 2^32 too, and the wide rows put the output beyond 2^32 bytes.
TEST_P(NgramOnGpu, RowsBeyondTwoToThe32Bytes) {
  constexpr int64_t kFar = int64_t{5} << 30;
  const auto table = machine().allocate(kFar + (64 << 20));
  const auto out = machine().allocate(kFar);
  machine().fill(table.get(), 0, kFar);
  Generator random("far");
  for (const int64_t width : {1, 256, 1 << 20}) {
    const int64_t count = 5000;
    Case given = make_ngram_case(
        random, "ngram_embed",
        {.count = count, .modulus = 11, .columns = 1, .table_type = "U8", .width = width});
    const Tensor& rows = given.tensor("table");
    machine().copy(table.get() + kFar, rows.bytes.data(), std::ssize(rows.bytes));
    given.attributes["op"] = "ngram_hash";
    const Tensor ids = ngram_model(given).at("ids");
    given.tensors["row_offsets"].as<int64_t>()[0] = kFar / width;
    tools::Frame frame(context(), given);
    const isobit_ngram_embed_args args{
        .batch = {.tokens = frame.input("tokens"), .count = count, .token_type = ISOBIT_I32},
        .rule = {.order = 3,
                 .columns = 1,
                 .multipliers = frame.input<int64_t>("multipliers"),
                 .moduli = frame.input<int64_t>("moduli"),
                 .row_offsets = frame.input<int64_t>("row_offsets"),
                 .pad = given.integer("pad"),
                 .combine = ISOBIT_NGRAM_XOR},
        .table = table.get(),
        .table_rows = kFar / width + rows.shape[0],
        .row_bytes = width,
        .out = out.get()};
    for (const std::string& variant : variants("ngram_embed")) {
      machine().fill(out.get(), 0xff, count * width);
      ngram_embed(tools::with_variant(context(), "ngram_embed", variant), args, machine().stream());
      std::vector<uint8_t> got(width);
      for (int64_t t = count - 1; t >= 0; t -= 199) {
        machine().copy(got.data(), out.get() + t * width, width);
        ASSERT_EQ(std::memcmp(got.data(), &rows.bytes[ids.as<int64_t>()[t] * width], width), 0)
            << "token " << t << ", width " << width << ", variant '" << variant << "'";
      }
    }
  }
}

}  // namespace
}  // namespace isobit::test
