#include <array>
#include <functional>

#include "operators/ngram/adapters.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

class NgramArguments : public testing::Test {
 protected:
  template <class Args, class Spoil>
  void expect_rejected(isobit_status (*function)(const isobit_context*, const Args*, isobit_stream),
                       Args args, const std::string& message, const Spoil& spoil) {
    args.struct_size = sizeof args;
    ASSERT_EQ(function(context_.get(), &args, nullptr), ISOBIT_OK) << isobit_last_error();
    out_.fill(7);
    spoil(args);
    EXPECT_EQ(function(context_.get(), &args, nullptr), ISOBIT_INVALID_ARGUMENT) << message;
    EXPECT_TRUE(contains(isobit_last_error(), message));
    EXPECT_EQ(out_[0], 7) << message;
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  std::array<int32_t, 4> small_{0, 2};
  std::array<int64_t, 4> ones_{1, 1, 1, 1};
  std::array<int32_t, 4> out_{};
  isobit_token_batch batch_{.tokens = small_.data(), .count = 2, .token_type = ISOBIT_I32};
};

TEST_F(NgramArguments, FaultsOfTheBatchAndTheRuleNameTheirArgument) {
  using Args = isobit_ngram_hash_args;
  const Args valid{.batch = batch_,
                   .rule = {3, 1, ones_.data(), ones_.data(), ones_.data(), nullptr, 0, 0, -1,
                            ISOBIT_NGRAM_NO_BARRIER, ISOBIT_NGRAM_ADD},
                   .ids = reinterpret_cast<int64_t*>(out_.data())};
  const auto reject = [&](const char* message, const std::function<void(Args&)>& spoil) {
    expect_rejected(isobit_ngram_hash, valid, message, spoil);
  };
  reject("batch.token_type is 1", [](Args& a) { a.batch.token_type = ISOBIT_F32; });
  reject("batch.count is -1", [](Args& a) { a.batch.count = -1; });
  reject("batch.tokens is null", [](Args& a) { a.batch.tokens = nullptr; });
  reject("batch.offsets is null", [](Args& a) { a.batch.sequences = 2; });
  reject("batch.sequences is 0", [&](Args& a) { a.batch.offsets = small_.data(); });
  reject("batch.history_length is 0", [&](Args& a) {
    a.batch.history = small_.data();
    a.batch.history_slots = 1;
  });
  reject("batch.history_slots is 0", [&](Args& a) {
    a.batch.history = small_.data();
    a.batch.history_length = 2;
  });
  reject("batch.history is null",
         [](Args& a) { a.batch.history_slots = a.batch.history_length = 2; });
  reject("batch.slots is set", [&](Args& a) { a.batch.slots = small_.data(); });
  reject("rule.order is 65", [](Args& a) { a.rule.order = 65; });
  reject("rule.combine is 0", [](Args& a) { a.rule.combine = 0; });
  reject("rule.barrier is 3", [](Args& a) { a.rule.barrier = 3; });
  reject("rule.barrier_token is -1", [](Args& a) { a.rule.barrier = 1; });
  reject("rule.token_map is null", [](Args& a) { a.rule.token_map_size = 4; });
  reject("rule.moduli is null", [](Args& a) { a.rule.moduli = nullptr; });
  reject("ids is null", [](Args& a) { a.ids = nullptr; });
}

TEST_F(NgramArguments, FaultsOfAnEmbeddingNameTheirArgument) {
  using Args = isobit_bigram_embed_args;
  const Args valid{.batch = batch_,
                   .rule = {3},
                   .table = ones_.data(),
                   .table_rows = 4,
                   .row_bytes = 4,
                   .signs = ones_.data(),
                   .sign_rows = 2,
                   .dtype = ISOBIT_F32,
                   .out = out_.data()};
  const auto reject = [&](const char* message, const std::function<void(Args&)>& spoil) {
    expect_rejected(isobit_bigram_embed, valid, message, spoil);
  };
  reject("rule.modulus is 0", [](Args& a) { a.rule.modulus = 0; });
  reject("rule.modulus is 2147483648", [](Args& a) { a.rule.modulus = int64_t{1} << 31; });
  reject("table_rows is 3", [](Args& a) { a.table_rows = 3; });
  reject("row_bytes is 2", [](Args& a) { a.row_bytes = 2; });
  reject("sign_rows is 0", [](Args& a) { a.sign_rows = 0; });
  reject("signs is null", [](Args& a) { a.signs = nullptr; });
  reject("dtype is 0", [](Args& a) { a.dtype = 0; });
  reject("table is null", [](Args& a) { a.table = nullptr; });
  reject("out is null", [](Args& a) { a.out = nullptr; });
}

TEST_F(NgramArguments, NoTokensNeedNoPointersButACommitNeedsAHistory) {
  const isobit_token_batch none{.token_type = ISOBIT_U16};
  EXPECT_NO_THROW(bigram_embed(context_, {.batch = none, .rule = {5}}));
  EXPECT_NO_THROW(ngram_commit(context_, {.batch = none}));
  EXPECT_TRUE(contains(error_of([&] { ngram_commit(context_, {.batch = batch_}); }),
                       "batch.history is null"));
}

TEST_F(NgramArguments, OlderAndNewerBatchesWorkUntilAnUnknownFieldIsSet) {
  struct {
    isobit_token_batch_extension known;
    int64_t added;
  } newer{{sizeof newer}, 0};
  isobit_bigram_hash_args args{sizeof args, batch_, {5}, out_.data(), nullptr, &newer.known};
  EXPECT_EQ(isobit_bigram_hash(context_.get(), &args, nullptr), ISOBIT_OK);
  newer.added = 1;
  EXPECT_EQ(isobit_bigram_hash(context_.get(), &args, nullptr), ISOBIT_UNSUPPORTED);
  EXPECT_TRUE(contains(isobit_last_error(), "batch_extension sets a field at byte 8"));

  out_.fill(0);
  args.struct_size = offsetof(isobit_bigram_hash_args, batch_extension);
  EXPECT_EQ(isobit_bigram_hash(context_.get(), &args, nullptr), ISOBIT_OK);
  EXPECT_EQ(out_[0], 5);
}

TEST_F(NgramArguments, ACaseFileThatWouldFaultIsRefusedUnlessItAsksForFaults) {
  const auto error_with = [&](const char* name, int32_t first_word) {
    tools::Generator random("refused");
    tools::Case given = tools::make_ngram_case(random, "ngram_embed",
                                               {.count = 9, .sequences = 2, .token_map = true});
    given.tensors[name].as<int32_t>()[0] = first_word;
    return error_of([&] { tools::execute(context_, given); });
  };
  EXPECT_TRUE(contains(error_with("tokens", 1000), "element 0 of tensor 'tokens' is 1000"));
  EXPECT_TRUE(contains(error_with("moduli", 0), "element 0 of tensor 'moduli' is 0"));
  EXPECT_TRUE(contains(error_with("offsets", 10), "element 0 of tensor 'offsets' is 10"));
  EXPECT_TRUE(contains(error_with("row_offsets", 9999), "tensor 'row_offsets' is 9999"));
}

// Such a table costs a file nothing, but its width would size the output.
TEST_F(NgramArguments, ACaseWithAnEmptyTableIsRefusedBeforeItsOutputIsMade) {
  tools::Generator random("empty table");
  tools::Case given = tools::make_ngram_case(random, "bigram_embed", {.count = 1 << 16});
  given.tensors["table"] = tools::Tensor::make("U8", {0, 1 << 30});
  EXPECT_EQ(error_of([&] { tools::execute(context_, given); }), "table_rows is 0");
}

TEST(NgramModuli, GiveDeepSeeksPublishedTableSizes) {
  std::array<int64_t, 48> moduli{};
  std::array<int64_t, 48> offsets{};
  std::array<int64_t, 2> rows{};
  engram_moduli({.layers = 2,
                 .orders = 3,
                 .heads = 8,
                 .base = 16'000'000,
                 .moduli = moduli.data(),
                 .row_offsets = offsets.data(),
                 .table_rows = rows.data()});
  EXPECT_EQ(rows, (std::array<int64_t, 2>{384'006'168, 384'016'682}));
  EXPECT_EQ(moduli[0], 16'000'057);
  EXPECT_EQ(offsets[2], 32'000'136);
  EXPECT_EQ(offsets[24], 0);
}

TEST(NgramModuli, SkipPrimesThatAnotherBaseHasUsed) {
  const std::array<int64_t, 2> bases{5, 1};
  std::array<int64_t, 8> moduli{};
  isobit_engram_moduli_args args{
      .layers = 2, .orders = 2, .heads = 2, .bases = bases.data(), .moduli = moduli.data()};
  engram_moduli(args);
  EXPECT_EQ(moduli, (std::array<int64_t, 8>{5, 7, 2, 3, 11, 13, 17, 19}));
  args.table_rows = &moduli[7];
  EXPECT_TRUE(contains(error_of([&] { engram_moduli(args); }), "table_rows overlaps moduli"));
  args.table_rows = nullptr;
  args.bases = nullptr;
  EXPECT_TRUE(contains(error_of([&] { engram_moduli(args); }), "base is 0"));
}

}  // namespace
}  // namespace isobit::test
