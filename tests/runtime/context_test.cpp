#include <algorithm>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "support/backends.h"

extern "C" int isobit_use_from_c(float* out);

namespace isobit::test {
namespace {

int gpus() {
  int32_t count = 0;
  check(isobit_gpu_count(&count));
  return count;
}

std::string creation_error(const isobit_context_options& options) {
  return error_of([&] { const Context context(options); });
}

TEST(Context, AutoSaysWhatItChose) {
  EXPECT_EQ(Context().info().backend, gpus() > 0 ? ISOBIT_BACKEND_GPU : ISOBIT_BACKEND_CPU);
}

TEST(Context, AnExplicitGpuNeverFallsBack) {
  const isobit_context_options options{sizeof options, ISOBIT_BACKEND_GPU, gpus()};
  isobit_context* context = nullptr;
  EXPECT_EQ(isobit_context_create(&options, &context), ISOBIT_NO_DEVICE);
  EXPECT_EQ(context, nullptr);
  EXPECT_TRUE(contains(isobit_last_error(), "GPU"));
}

TEST(Context, BadOptionsAreNamed) {
  EXPECT_TRUE(contains(creation_error({.backend = 9}), "options.backend is 9"));
  EXPECT_TRUE(contains(creation_error({.device = -1}), "options.device is -1"));
  EXPECT_TRUE(contains(creation_error({.device = 99}), "options.device is 99"));
  EXPECT_TRUE(contains(creation_error({.cpu_threads = -2}), "options.cpu_threads is -2"));
  EXPECT_EQ(isobit_context_create(nullptr, nullptr), ISOBIT_INVALID_ARGUMENT);
}

TEST(Context, EveryOperatorHasARevisionAndAnAdapter) {
  int64_t count = 0;
  for (; isobit_operator_name(count) != nullptr; ++count) {
    int32_t revision = 0;
    ASSERT_EQ(isobit_numerics_revision(isobit_operator_name(count), &revision), ISOBIT_OK);
    EXPECT_GE(revision, 1);
    EXPECT_FALSE(tools::adapter_for(isobit_operator_name(count)).conformance_cases().empty());
  }
  EXPECT_EQ(count, std::ranges::count(tools::adapters(), 0, &tools::Adapter::model_revision));
  int32_t revision = 0;
  EXPECT_EQ(isobit_numerics_revision("no_such_op", &revision), ISOBIT_INVALID_ARGUMENT);
}

TEST(Context, TheApiWorksFromC) {
  float out[2] = {};
  ASSERT_EQ(isobit_use_from_c(out), ISOBIT_OK);
  EXPECT_EQ(out[0], 0.5F);
  EXPECT_EQ(out[1], -0.5F);
}

#if defined(__x86_64__)
class CallersFloatMode : public BackendTest {};
ISOBIT_TEST_ON(CallersFloatMode, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32);

TEST_P(CallersFloatMode, ChangesNoOperatorsBitsAndIsRestored) {
  constexpr unsigned kFlushAndTruncate = 0x1f80 | 0x8040 | 0x6000;
  for (const tools::Adapter& adapter : tools::adapters()) {
    const std::vector<tools::Recipe> recipes = adapter.conformance_cases();
    for (size_t i = 0; i < recipes.size(); i += GetParam() == ISOBIT_BACKEND_CPU ? 1 : 16) {
      const tools::Case given = recipes[i].make();
      tools::BoundCase bound(context(), given);
      bound.run();
      const tools::Tensors expected = bound.frame().outputs();
      const unsigned usual = _mm_getcsr();
      _mm_setcsr(kFlushAndTruncate);
      bound.run();
      const unsigned after = _mm_getcsr();
      _mm_setcsr(usual);
      ASSERT_EQ(after & ~0x3fU, kFlushAndTruncate);
      ASSERT_TRUE(bound.frame().outputs_equal(expected)) << recipes[i].name;
    }
  }
}
#endif

}  // namespace
}  // namespace isobit::test
