#include "support/backends.h"

#include "support/cpu_targets.h"

namespace isobit::test {

void BackendTest::SetUp() {
  if (GetParam() == ISOBIT_BACKEND_GPU) {
    int32_t gpus = 0;
    check(isobit_gpu_count(&gpus));
    if (gpus == 0) GTEST_SKIP() << "no GPU for this build";
  }
  context_.emplace(isobit_context_options{.backend = GetParam()});
}

std::vector<std::string> BackendTest::variants(const std::string& op) const {
  std::vector<std::string> names = tools::compiled_variants(context(), op);
  names.insert(names.begin(), "");
  return names;
}

void BackendTest::expect_outputs(const tools::Case& given, const tools::Tensors& expected) const {
  if (GetParam() == ISOBIT_BACKEND_CPU) {
    ASSERT_EQ(difference_on_cpu_targets(given, expected), "");
    return;
  }
  tools::BoundCase bound(context(), given);
  for (const std::string& variant : variants(given.text("op"))) {
    bound.run(variant);
    ASSERT_EQ(tools::first_difference(bound.frame().outputs(), expected), "") << variant;
  }
  bound.frame().check_untouched();
}

void BackendTest::expect_outputs_from_graph(const tools::Case& given,
                                            const tools::Tensors& expected) const {
  tools::BoundCase bound(context(), given);
  const auto graph = machine().record([&](isobit_stream on) { bound.invoke()(context(), on); });
  for (const uint8_t poison : {0x00, 0xff}) {
    bound.frame().reset(poison);
    graph->replay();
    ASSERT_EQ(tools::first_difference(bound.frame().outputs(), expected), "");
  }
}

std::string backend_suffix(const testing::TestParamInfo<isobit_backend>& info) {
  return std::string(tools::backend_name(info.param));
}

testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

}  // namespace isobit::test
