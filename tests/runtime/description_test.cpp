// What every call gets from its description: refusals of overlap, and isobit_supports.
#include "harness/binding.h"
#include "harness/described_case.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using Entry = Schema::Entry;

// With every optional tensor that the settings' format allows. The calls that are left out take
// what another call made, and have tests of their own.
constexpr std::pair<const char*, const char*> kCalls[] = {
    {"lut_dequantize",
     "format=table_16 dtype=f16 first=0 count=128 block_size=32 absmax_codes nested_block_size=2 "
     "nested_offset=0"},
    {"ggml_dequantize", "type=q4_0 dtype=f32 first=0 count=64"},
    {"mxfp4_dequantize", "dtype=bf16 matrices=2 rows=2 columns=64"},
    {"nvfp4_dequantize", "scaling=divide dtype=f32 first=0 count=64"},
    {"bigram_hash", "token_type=u16 count=9 sequences=2 offsets modulus=5 faults"},
    {"ngram_hash",
     "token_type=i32 count=9 order=2 columns=2 combine=xor pad=0 barrier=no_barrier token_map "
     "token_map_size=4"},
    {"bigram_embed",
     "token_type=i64 count=9 modulus=5 table_rows=6 row_bytes=8 signs sign_rows=2 dtype=f32"},
    {"ngram_embed",
     "token_type=i32 count=9 order=2 columns=2 combine=add pad=0 barrier=no_barrier table_rows=6 "
     "row_bytes=8"},
    {"ngram_commit",
     "token_type=i32 count=9 sequences=2 offsets history history_slots=3 history_length=2 slots "
     "fresh accepted faults"},
    {"state_plan", "rows=4 count=3 gathered_count=0 head=0 destination zero_row reset faults"},
    {"gptq_dequantize",
     "format=v2 bits=4 scale_dtype=f16 rows=16 columns=8 group_size=8 groups=2 g_idx layout=kn "
     "dtype=f16 first_row=0 row_count=16 first_column=0 column_count=8"},
    {"mhc_pre",
     "dtype=bf16 streams=2 tokens=3 hidden=8 rms_eps=0 hc_eps=0 post_mult=2 sinkhorn_iters=1 "
     "pre_in "
     "norm_weight norm_dtype=f32 norm_eps=0"},
    {"mhc_post", "dtype=f16 streams=2 tokens=3 hidden=8"},
    {"mhc_head", "dtype=bf16 streams=2 tokens=3 hidden=8 rms_eps=0 hc_eps=0"},
    {"lut_quantize", "format=table_16 dtype=f32 count=128 block_size=32"},
    {"lut_nest_scales", "blocks=40 nested_block_size=32"},
    {"matmul_pack", "format=nf4 outputs=2 inputs=64 block_size=32 first_output=0 first_input=0"},
    {"matmul_combine", "y_dtype=f16 shards=2 rows=3 outputs=4 experts=2 bias bias_dtype=f16"},
};

class DescribedCall : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    for (const Entry& entry : schema_.entries) {
      if (entry.field->role == ISOBIT_ROLE_OUTPUT && name_.starts_with("mhc")) {
        binding_.want(entry.name);
      }
    }
    invoke_ = binding_.finish();
    for (const Entry& entry : schema_.entries) {
      if (entry.field->is_tensor() && binding_.get(entry.name) != 0) tensors_.push_back(&entry);
    }
  }

  // Its message, or "no error".
  std::string verdict() {
    const auto args = binding_.as<std::array<int64_t, 64>>();
    return error_of([&] { check(isobit_supports(context_.get(), name_.c_str(), args.data())); });
  }

  std::string name_ = GetParam().first;
  const Schema& schema_ = description_of(name_).checker().schema();
  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  tools::Case given_ = tools::described_case(name_ + "/test", GetParam().second).make();
  tools::Frame frame_{context_, given_};
  tools::Binding binding_{frame_, name_};
  tools::Invoke invoke_;
  std::vector<const Entry*> tensors_;
};
INSTANTIATE_TEST_SUITE_P(, DescribedCall, testing::ValuesIn(kCalls),
                         [](const auto& each) { return each.param.first; });

TEST_P(DescribedCall, RefusesAnyTensorThatStartsWithinAnOutputAndWritesNothing) {
  frame_.reset(0xff);
  const tools::Tensors before = frame_.outputs();
  int pairs = 0;
  for (const Entry* output : tensors_) {
    for (const Entry* other : tensors_) {
      if (!output->field->is_written() || other == output) continue;
      const int64_t address = binding_.get(other->name);
      binding_.set(other->name, binding_.get(output->name) + std::max(1, other->field->alignment));
      const std::string error = error_of([&] { invoke_(context_, nullptr); });
      EXPECT_TRUE(contains(error, " overlaps ")) << output->name << " and " << other->name;
      EXPECT_TRUE(contains(verdict(), error.substr(error.find(':'))));
      binding_.set(other->name, address);
      ++pairs;
    }
  }
  EXPECT_GT(pairs, 0);
  EXPECT_TRUE(frame_.outputs_equal(before));
}

TEST_P(DescribedCall, IsSupportedBeforeItsTensorsExistButNeedsThemToRun) {
  frame_.reset(0xff);
  const tools::Tensors before = frame_.outputs();
  EXPECT_EQ(verdict(), "no error");
  for (const Entry* tensor : tensors_) {
    if (tensor->field->is_optional()) continue;
    const int64_t address = binding_.get(tensor->name);
    binding_.set(tensor->name, 0);
    EXPECT_EQ(verdict(), "no error");
    EXPECT_TRUE(contains(error_of([&] { invoke_(context_, nullptr); }), tensor->name + " is null"));
    binding_.set(tensor->name, address);
  }
  EXPECT_TRUE(frame_.outputs_equal(before));
}

// The sanitizers watch the checks' arithmetic.
TEST_P(DescribedCall, TakesExtremeIntegersWithoutAnInternalError) {
  int refused = 0;
  for (const Entry& entry : schema_.entries) {
    const isobit_storage storage = entry.field->storage;
    if (storage != ISOBIT_STORAGE_I32 && storage != ISOBIT_STORAGE_I64) continue;
    const int64_t usual = binding_.get(entry.name);
    const int64_t most = storage == ISOBIT_STORAGE_I32 ? INT32_MAX : INT64_MAX;
    for (const int64_t value : {-most - 1, int64_t{-1}, int64_t{0}, most / 128 + 1, most}) {
      const auto args = binding_.set(entry.name, value).as<std::array<int64_t, 64>>();
      const isobit_status status = isobit_supports(context_.get(), name_.c_str(), args.data());
      EXPECT_LE(status, ISOBIT_INVALID_ARGUMENT) << entry.name << ": " << isobit_last_error();
      refused += status == ISOBIT_OK ? 0 : 1;
    }
    binding_.set(entry.name, usual);
  }
  EXPECT_GT(refused, 0);
}

TEST(Supports, GivesTheReasonForANo) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  isobit_mhc_post_args args{.dtype = ISOBIT_BF16, .streams = 4, .tokens = 7, .hidden = 4096};
  EXPECT_TRUE(supports(context, "mhc_post", args));
  args.dtype = ISOBIT_F32;
  EXPECT_FALSE(supports(context, "mhc_post", args));
  EXPECT_STREQ(isobit_last_error(), "isobit_supports: dtype is 1; it must be 2 (f16) or 3 (bf16)");
  EXPECT_EQ(isobit_supports(context.get(), "no_such_call", &args), ISOBIT_UNSUPPORTED);
  EXPECT_EQ(isobit_supports(context.get(), nullptr, &args), ISOBIT_INVALID_ARGUMENT);
  EXPECT_EQ(isobit_supports(nullptr, "mhc_post", &args), ISOBIT_INVALID_ARGUMENT);
}

TEST(BufferBytes, AreThoseOfTheFamilysOwnQuery) {
  const isobit_mhc_post_args post{sizeof post, ISOBIT_BF16, 4, 7, 4096};
  isobit_mhc_pre_args pre{sizeof pre, ISOBIT_BF16, 4, 7, 4096};
  pre.sinkhorn_iters = 1;
  const isobit_mhc_post_pre_args both{sizeof both, &post, &pre};
  const isobit_description* call = &description_of("mhc_post_pre").exported();
  int64_t bytes = 0;
  ASSERT_EQ(isobit_buffer_bytes(call, "pre.workspace", &both, &bytes), ISOBIT_OK);
  EXPECT_EQ(bytes, mhc_workspace_bytes(7, 4, 4096));
  EXPECT_EQ(isobit_buffer_bytes(call, "pre.fn", &both, &bytes), ISOBIT_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace isobit::test
