#include "cpu/target.h"

#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

Outcome run_on_target(std::string_view name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {"/usr/bin/env", "ISOBIT_CPU_TARGET=" + std::string(name), program("isobit")});
  return Process(arguments).wait();
}

// Conformance/cpu runs the best one.
TEST(CpuTargets, TheOthersGiveEveryDigestToo) {
  std::vector<simd::Target> targets = simd::supported_targets();
  targets.pop_back();
  for (const simd::Target target : targets) {
    const std::string name(simd::name_of(target));
    const Outcome outcome = run_on_target(name, {"conform", "--backend", "cpu"});
    EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
    EXPECT_TRUE(contains(outcome.out, ", " + name + ")"));
  }
}

TEST(CpuTargets, AreNamedInEitherCaseAndTheBestIsTheDefault) {
  for (const simd::Target target : simd::supported_targets()) {
    std::string name(simd::name_of(target));
    EXPECT_EQ(simd::find_target(name), target);
    name[0] = static_cast<char>(name[0] - 'a' + 'A');
    EXPECT_EQ(simd::find_target(name), target);
  }
  EXPECT_EQ(simd::find_target(""), simd::supported_targets().back());
}

TEST(CpuTargets, OneThatCannotRunIsRefusedWithThoseThatCan) {
  const std::string best(simd::name_of(simd::supported_targets().back()));
  for (const std::string name : {"avx", best == "neon" ? "avx2" : "neon"}) {
    const Outcome outcome = run_on_target(name, {"conform", "--backend", "cpu"});
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, "ISOBIT_CPU_TARGET is '" + name + "'"));
    EXPECT_TRUE(contains(outcome.err, best));
  }
}

}  // namespace
}  // namespace isobit::test
