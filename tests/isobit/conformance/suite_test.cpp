#include "conformance/suite.h"

#include <sanitizer/asan_interface.h>

#include <set>
#include <sstream>

#include "conformance/digest.h"
#include "support/backends.h"
#include "support/faulty_launcher.h"

namespace isobit::test {
namespace {

using Problem = op::lut_dequantize::Problem;

constexpr const char* kSmallCase = "lut_dequantize/fp4-f16-n63-b64";

std::string failures_of(const std::string& filter, const tools::Skips& skips = {}) {
  std::ostringstream log;
  const tools::Report report = tools::run_conformance(Context({.backend = ISOBIT_BACKEND_SIM32}),
                                                      filter, tools::Guards::kOn, log, skips);
  EXPECT_EQ(report.failed_cases() + report.failures.size() == 0, log.str().empty());
  return log.str();
}

// Writes to an output's byte, after the real kernel, under every variant but the generic one.
FaultyLauncher writing_at(int64_t offset) {
  return FaultyLauncher([=](const Call& call, const Problem& problem) {
    FaultyLauncher::launch(call, problem);
    uint8_t* byte = static_cast<uint8_t*>(problem.out) + offset;
    ASAN_UNPOISON_MEMORY_REGION(byte, 1);
    if (call.variant != kGeneric) *byte ^= 1;
  });
}

TEST(Suite, NamesAreUniqueAndEachHasOneDigest) {
  std::set<std::string> names;
  std::set<std::string> digests;
  for (const tools::Adapter& adapter : tools::adapters()) {
    for (const tools::Recipe& recipe : adapter.conformance_cases()) {
      EXPECT_TRUE(recipe.name.starts_with(std::string(adapter.op) + "/")) << recipe.name;
      EXPECT_TRUE(names.insert(recipe.name).second) << recipe.name;
    }
    for (const tools::Digest& digest : adapter.digests) digests.emplace(digest.name);
  }
  EXPECT_EQ(names, digests);
}

TEST(Suite, TheDigestIsTheDocumentedSha256) {
  // printf 'x U8 [3]\nabc' | sha256sum
  EXPECT_EQ(tools::digest_of({{"x", {"U8", {3}, {'a', 'b', 'c'}}}}),
            "5d9542dd141ccd6a4a06dd65b507cec866048eaa0a14913e39b8bd9d6ba08391");
}

TEST(Suite, AWrongElementIsShownWithAReplayCommand) {
  EXPECT_EQ(failures_of(kSmallCase), "");
  const FaultyLauncher fault = writing_at(2 * 41);
  const std::string log = failures_of(kSmallCase);
  EXPECT_TRUE(contains(log, "out[41] is 0x"));
  EXPECT_TRUE(contains(log, "--backend sim32 --variant "));
}

TEST(Suite, AWriteBesideTheOutputFails) {
  for (const auto& [offset, side] : {std::pair{-1, "before"}, {2 * 63, "after"}}) {
    const FaultyLauncher fault = writing_at(offset);
    EXPECT_TRUE(contains(failures_of(kSmallCase), std::string("guard bytes ") + side + " 'out'"));
  }
}

TEST(Suite, AVariantThatWritesNothingFails) {
  const FaultyLauncher fault([](const Call& call, const Problem& problem) {
    if (call.variant != kGeneric) FaultyLauncher::launch(call, problem);
  });
  EXPECT_TRUE(contains(failures_of(kSmallCase), "variant generic: out[0] is 0xffff"));
}

TEST(Suite, AVariantThatNeverRunsFails) {
  const FaultyLauncher fault([](Call call, const Problem& problem) {
    call.variant = kGeneric;
    FaultyLauncher::launch(call, problem);
  });
  EXPECT_TRUE(contains(failures_of("lut_dequantize"), "no case launched variant"));
  EXPECT_TRUE(contains(failures_of("lut_dequantize", {{kSmallCase, "a reason"}}),
                       "no case launched variant"));
}

TEST(Suite, SkippingFailsOnlyIfItLeavesAVariantUnlaunched) {
  EXPECT_EQ(failures_of("bigram_embed", {{"*/plain", "a reason"}}), "");
  EXPECT_EQ(failures_of("bigram_*", {{"bigram_embed", "a reason"}}), "");
  // Only odd-width is left, which takes the generic kernel.
  EXPECT_TRUE(contains(failures_of("bigram_embed", {{"*/[!o]*", "a reason"}, {"*/o[!d]*", "too"}}),
                       "no case launched variant"));
}

}  // namespace
}  // namespace isobit::test
