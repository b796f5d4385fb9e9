#include <algorithm>

#include "files/staged_output.h"
#include "operators/lut/adapters.h"
#include "runtime/context.h"
#include "runtime/operators.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

Context load(const std::string& text) {
  const Scratch scratch;
  const std::string path = scratch / "my.tuning";
  tools::write_file(path, text);
  return Context({.backend = ISOBIT_BACKEND_SIM32, .tuning_file = path.c_str()});
}

std::string_view variant_for_a_small_tensor(const Context& context) {
  tools::Generator random("tuning");
  const tools::Case given = tools::make_lut_case(random, {.count = 256});
  return tools::BoundCase(context, given).run().at(0).variant;
}

TEST(TuningFile, ChangesTheKernelThatRuns) {
  EXPECT_NE(variant_for_a_small_tensor(load("isobit-tuning 1")), "generic");
  const Context context = load(
      "\xEF\xBB\xBFisobit-tuning 1\r\n\r\n# mine\r\ndevice sm_90 An H100\r\n"
      "use\tsm_90  lut_dequantize 4bit-small generic # slow\r\nisobit-tuning 1\r\n");
  EXPECT_EQ(variant_for_a_small_tensor(context), "generic");
  EXPECT_STREQ(context.info().tuning_warnings, "");
  EXPECT_TRUE(contains(context.info().tuning, "my.tuning (1 of 1 entries)"));
}

TEST(TuningFile, GivesTheSameHoweverItWasSaved) {
  const std::vector<std::string> lines{"# mine",
                                       "isobit-tuning 1 # version",
                                       "device sm_90 An H100",
                                       "",
                                       "timed sm_90 lut_dequantize 4bit-small generic 1",
                                       "use sm_90 lut_dequantize 4bit-small generic",
                                       "use sm_90 novel any generic"};
  for (const std::string start : {"", "\xEF\xBB\xBF"}) {
    for (const char* end : {"\n", "\r\n", "\r"}) {
      std::string text;
      for (const std::string& line : lines) text += line + end;
      std::string upper = text;
      std::ranges::transform(text, upper.begin(), toupper);
      for (const std::string& saved : {text, upper}) {
        const Context context = load(start + saved);
        EXPECT_EQ(variant_for_a_small_tensor(context), "generic");
        EXPECT_TRUE(contains(context.info().tuning_warnings, ":7: unknown operator novel"));
      }
    }
  }
  const std::string utf16("\xFF\xFEi\0s\0", 6);
  EXPECT_TRUE(contains(error_of([&] { load(utf16); }), "save it as UTF-8"));
}

// The reader folds a file to lower case.
TEST(TuningFile, CanNameEveryVariant) {
  for (const OperatorInfo& op : operators()) {
    std::string names(op.name);
    for (const std::string_view shape_class : op.shape_classes) names += shape_class;
    for (const VariantBase& variant : op.variants) names += variant.name;
    EXPECT_EQ(names.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_"), std::string::npos)
        << names;
  }
}

TEST(TuningFile, EntriesThatDoNotApplyFallBackAndSaySo) {
  const Context context = load(R"(isobit-tuning 1
use gfx942 lut_dequantize 4bit-small generic
use sm_90 lut_dequantize 4bit-small warp-speed
use sm_90 lut_dequantize enormous generic
use sm_90 novel any generic)");
  EXPECT_EQ(variant_for_a_small_tensor(context),
            variant_for_a_small_tensor(load("isobit-tuning 1")));
  for (const char* warning : {":2: the entry is for gfx942", ":3: unknown variant warp-speed",
                              ":4: unknown shape class enormous", ":5: unknown operator novel"}) {
    EXPECT_TRUE(contains(context.info().tuning_warnings, warning));
  }
}

TEST(TuningFile, AMalformedOneIsAnError) {
  EXPECT_TRUE(contains(error_of([] { load(""); }), "does not start with 'isobit-tuning 1'"));
  EXPECT_TRUE(contains(error_of([] { load("isobit-tuning 2"); }), "version 1 only"));
  EXPECT_TRUE(contains(error_of([] { load("isobit-tuning 1\nuse sm_90"); }), ":2: expected 'use"));
  EXPECT_TRUE(contains(error_of([] { const Context c({.tuning_file = "absent.tuning"}); }),
                       "absent.tuning: No such file"));
}

}  // namespace
}  // namespace isobit::test
