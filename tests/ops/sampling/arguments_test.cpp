#include "harness/binding.h"
#include "ops/sampling/support.h"

namespace isobit::test {
namespace {

TEST(SampleArguments, EachFaultIsNamedAndNothingIsWritten) {
  using Args = isobit_sample_args;
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  const Case given = sampling_case({"sample", 2, 600});
  tools::Frame frame(context, given);
  const auto sound = tools::Binding(frame, "sample").read_inputs().add_outputs().as<Args>();
  frame.reset(0xff);
  const Tensors before = frame.outputs();
  const std::vector<std::pair<std::string, void (*)(Args&)>> faults{
      {"dtype is 5", [](Args& args) { args.dtype = ISOBIT_I32; }},
      {"vocabulary is 0", [](Args& args) { args.vocabulary = 0; }},
      {"vocabulary is 1048577", [](Args& args) { args.vocabulary = (1 << 20) + 1; }},
      {"logits_stride is 599", [](Args& args) { args.logits_stride = 599; }},
      {"seeds is null", [](Args& args) { args.seeds = nullptr; }},
      {"workspace_bytes is", [](Args& args) { --args.workspace_bytes; }},
      {"logprob is tokens",
       [](Args& args) { args.logprob = reinterpret_cast<float*>(args.tokens); }},
  };
  for (const auto& [message, spoil] : faults) {
    Args args = sound;
    spoil(args);
    EXPECT_TRUE(contains(error_of([&] { sample(context, args); }), message));
  }
  EXPECT_TRUE(frame.outputs_equal(before));
  EXPECT_EQ(sound.workspace_bytes, sampling_workspace_bytes(2, 600));
}

TEST(SampleArguments, TheWorkspaceIsBounded) {
  EXPECT_EQ(sampling_workspace_bytes(0, 1), 0);
  EXPECT_LT(sampling_workspace_bytes(int64_t{1} << 40, 1 << 20), 48 << 20);
  EXPECT_TRUE(contains(error_of([] { sampling_workspace_bytes(1, 0); }), "vocabulary is 0"));
  EXPECT_TRUE(contains(error_of([] { sampling_workspace_bytes(-1, 1); }), "rows is -1"));
}

}  // namespace
}  // namespace isobit::test
