#include "speed/tune.h"

#include <sstream>

#include "operators/lut/adapters.h"
#include "runtime/tuning/file.h"
#include "support/backends.h"
#include "support/faulty_launcher.h"

namespace isobit::test {
namespace {

TEST(Tune, WritesALoadableFileWithoutTheVariantWhoseBitsDiffer) {
  const Context context({.backend = ISOBIT_BACKEND_SIM32});
  const std::string wrong = tools::compiled_variants(context, "lut_dequantize").at(1);
  // Doing nothing also makes it the fastest.
  const FaultyLauncher fault([&](const Call& call, const op::lut_dequantize::Problem& problem) {
    if (lut::kVariants[call.variant].name != wrong) FaultyLauncher::launch(call, problem);
  });
  const tools::Workload tiny{{"lut_dequantize/tiny", [](tools::Generator& random) {
                                return tools::make_lut_case(random, {.count = 64});
                              }}};
  std::ostringstream log;
  const bench::TuneResult result = bench::tune(context, {tiny}, log);
  EXPECT_EQ(result.rejected, 1);
  EXPECT_TRUE(contains(log.str(), "REJECTED  " + wrong));
  EXPECT_FALSE(contains(result.file, " " + wrong + " "));
  const std::vector<tuning::FileEntry> entries = tuning::parse(result.file, "tuned");
  ASSERT_EQ(entries.size(), 1);
  EXPECT_EQ(entries[0].shape_class, "4bit-small");
  EXPECT_NE(entries[0].variant, wrong);
}

}  // namespace
}  // namespace isobit::test
