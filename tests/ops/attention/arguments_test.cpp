// Bad arguments, and bad numbers in the device's memory.
#include <cmath>
#include <functional>

#include "harness/binding.h"
#include "ops/attention/model.h"
#include "ops/attention/support.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;

template <class Args>
class Spoiler {
 public:
  using Function = isobit_status (*)(const isobit_context*, const Args*, isobit_stream);

  Spoiler(Case given, Function function) : given_(std::move(given)), function_(function) {}

  void expect(const std::string& message, const std::function<void(Args&)>& spoil) {
    Args args = args_;
    spoil(args);
    frame_.reset(0xff);
    const tools::Tensors before = frame_.outputs();
    EXPECT_EQ(function_(context_.get(), &args, nullptr), ISOBIT_INVALID_ARGUMENT) << message;
    EXPECT_TRUE(contains(isobit_last_error(), message));
    EXPECT_TRUE(frame_.outputs_equal(before)) << message;
  }

 private:
  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  Case given_;
  Function function_;
  tools::Frame frame_{context_, given_};
  Args args_ =
      tools::Binding(frame_, given_.text("op")).read_inputs().add_outputs().template as<Args>();
};

Tensor integers_of(const tools::Shape& shape, const std::vector<int32_t>& values) {
  return Tensor::of("I32", shape, values);
}

// Three sequences with one query and the same two pages of 4 keys each.
Case paged_case() {
  tools::Generator generator("paged");
  Case append = make_append_case(generator, {.tokens = 8, .width = 8, .type = "F32"});
  append.tensors["slots"] = Tensor::of<int64_t>("I64", {8}, {4, 5, 6, 7, 0, 1, 2, 3});
  Case made{{{"op", "attention"}, {"causal", "1"}, {"scale", "0.5"}}, on_cpu(append)};
  made.tensors["q"] = generator.normal("F32", {3, 1, 8});
  made.tensors["q_offsets"] = integers_of({4}, {0, 1, 2, 3});
  made.tensors["page_table"] = integers_of({3, 2}, {1, 0, 1, 0, 1, 0});
  made.tensors["kv_lengths"] = integers_of({3}, {8, 8, 8});
  return made;
}

TEST(AttentionArguments, EachFaultNamesItsArgument) {
  using Args = isobit_attention_args;
  Spoiler<Args> plain(attention_case({.sequences = {{2, 200}}, .heads = 4, .kv_heads = 2}),
                      isobit_attention);
  plain.expect("width is 60", [](Args& a) { a.width = 60; });
  plain.expect("width is 264", [](Args& a) { a.width = 264; });
  plain.expect("value_width is 4", [](Args& a) { a.value_width = 4; });
  plain.expect("heads is 3", [](Args& a) { a.heads = 3; });
  plain.expect("kv_heads is 0", [](Args& a) { a.kv_heads = 0; });
  plain.expect("scale is 0", [](Args& a) { a.scale = 0; });
  plain.expect("scale must be finite", [](Args& a) { a.scale = NAN; });
  plain.expect("softcap must be", [](Args& a) { a.softcap = -1; });
  plain.expect("window is -1", [](Args& a) { a.window = -1; });
  plain.expect("only a causal query", [](Args& a) { a.window = 3, a.causal = 0; });
  plain.expect("q is not aligned", [](Args& a) { a.q = static_cast<const char*>(a.q) + 2; });
  plain.expect("k_token_stride is 132", [](Args& a) { a.k_token_stride = 132; });
  plain.expect("kv_offsets is null", [](Args& a) { a.kv_offsets = nullptr; });
  plain.expect("workspace_bytes is", [](Args& a) { --a.workspace_bytes; });
  plain.expect("cache is null", [](Args& a) { a.page_table = a.q_offsets; });
  plain.expect("out is q", [](Args& a) { a.q = a.out; });

  Spoiler<Args> paged(paged_case(), isobit_attention);
  paged.expect("page_size is 0", [](Args& a) { a.page_size = 0; });
  paged.expect("a cache needs", [](Args& a) { a.kv_lengths = nullptr; });
  paged.expect("page_table is null", [](Args& a) { a.page_table = nullptr; });
  paged.expect("page_offsets is set", [](Args& a) { a.page_offsets = a.q_offsets; });
  paged.expect("cache is set", [](Args& a) { a.k = a.q; });
  paged.expect("64 GiB", [](Args& a) { a.pages = 1 << 30; });
}

TEST(AttentionArguments, EachFaultOfAnAppendNamesItsArgument) {
  using Args = isobit_attention_append_args;
  tools::Generator generator("append");
  Spoiler<Args> append(make_append_case(generator, {.heads = 1, .norm_type = "F32", .pairs = 8}),
                       isobit_attention_append);
  append.expect("inv_freq has 33 pairs", [](Args& a) { a.pairs = 33; });
  append.expect("layout is 0", [](Args& a) { a.layout = 0; });
  append.expect("eps must be", [](Args& a) { a.eps = -1; });
  append.expect("there is no q", [](Args& a) { a.q = nullptr; });
  append.expect("slots is null", [](Args& a) { a.slots = nullptr; });
  append.expect("cache_steps is null", [](Args& a) { a.cache_steps = nullptr; });
  append.expect("64 GiB", [](Args& a) { a.cache_page_stride = int64_t{1} << 35; });
}

TEST(AttentionArguments, AWorkspaceCanBeSizedBeforeThePagesAreListed) {
  const int32_t somewhere = 0;
  isobit_attention_args args{.dtype = ISOBIT_BF16,
                             .sequences = 1,
                             .tokens = 1,
                             .heads = 1,
                             .kv_heads = 1,
                             .width = 8,
                             .page_size = 16,
                             .cache = &somewhere,
                             .table_columns = 100};
  const int64_t early = attention_workspace_bytes(args);
  args.page_table = args.kv_lengths = &somewhere;
  EXPECT_EQ(attention_workspace_bytes(args), early);
  args.table_columns = 1;
  EXPECT_LT(attention_workspace_bytes(args), early);
}

TEST(AttentionArguments, ACaseFilesOffsetsAreChecked) {
  Case given = attention_case({.sequences = {{2, 5}, {1, 3}}});
  given.tensors["kv_offsets"] = integers_of({3}, {0, 5, 9});
  EXPECT_TRUE(contains(error_of([&] { on_cpu(given); }), "'kv_offsets' must start at 0"));
}

class AttentionFaults : public BackendTest {
 protected:
  // The middle sequence gives NaNs, and the others are unharmed.
  void expect_middle_spoilt(const Case& given) {
    tools::Tensors expected = on_cpu(paged_case());
    std::ranges::fill(expected["out"].as<uint32_t>().subspan(8, 8), 0x7fffffff);
    expect_outputs(given, expected);
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(AttentionFaults);

TEST_P(AttentionFaults, APageOrALengthOutOfRangeSpoilsItsOwnSequence) {
  for (const int32_t wrong : {-1, 9, INT32_MAX}) {
    Case given = paged_case();
    given.tensors["page_table"].as<int32_t>()[3] = wrong;
    expect_middle_spoilt(given);
    given = paged_case();
    given.tensors["kv_lengths"].as<int32_t>()[1] = wrong;
    expect_middle_spoilt(given);
  }
  Case listed = paged_case();
  listed.tensors.erase("page_table");
  listed.tensors.erase("kv_lengths");
  listed.tensors["page_offsets"] = integers_of({4}, {0, 2, 4, 6});
  listed.tensors["page_indices"] = integers_of({6}, {1, 0, 1, 0, 1, 0});
  listed.tensors["last_page_lengths"] = integers_of({3}, {4, 5, 4});
  expect_middle_spoilt(listed);
}

TEST_P(AttentionFaults, OffsetsInDisorderTouchNothingElse) {
  Case given = paged_case();
  given.tensors["q_offsets"] = integers_of({4}, {7, INT32_MAX, INT32_MIN, 2});
  tools::BoundCase bound(context(), given);
  for (const std::string& variant : variants("attention")) bound.run(variant);
  EXPECT_NO_THROW(bound.frame().check_untouched());
}

}  // namespace
}  // namespace isobit::test
