#include "files/json.h"
#include "files/staged_output.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

using tools::Json;

class Compare : public testing::Test {
 protected:
  static Json report(const std::map<std::string, std::string>& digests) {
    Json json = {{"format_version", 1}, {"device", "A GPU"}, {"evidence", "hardware"}};
    for (const char* key :
         {"architecture", "backend", "driver", "compiler", "library_version", "source_hash"}) {
      json[key] = "x";
    }
    for (const auto& [name, digest] : digests) json["cases"][name] = {{"digest", digest}};
    return json;
  }

  Outcome compare(const std::vector<Json>& reports, bool strict = false) {
    std::vector<std::string> words{"compare"};
    for (const Json& json : reports) {
      words.push_back(scratch_ / (std::to_string(words.size()) + ".json"));
      tools::write_file(words.back(), json.dump());
    }
    if (strict) words.emplace_back("--strict");
    return run_isobit(words);
  }

  Scratch scratch_;
  Json whole_ = report({{"a/1", "11"}, {"a/2", "22"}, {"b/1", "33"}});
};

TEST_F(Compare, AnEmulatedDeviceCannotClaimToBeHardware) {
  for (const auto& [key, value] :
       {std::pair{"device", "stand-in gfx942 on recorder 1"}, {"emulator", "recorder 1"}}) {
    Json claim = whole_;
    claim[key] = value;
    const Outcome outcome = compare({whole_, claim});
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, "was emulated"));
    claim["evidence"] = "emulator";
    EXPECT_EQ(compare({whole_, claim}).code, 0);
  }
}

TEST_F(Compare, EqualReportsPassEvenStrictly) {
  const Outcome outcome = compare({whole_, whole_}, true);
  EXPECT_EQ(outcome.code, 0);
  EXPECT_TRUE(contains(outcome.out, "2 equal"));
}

TEST_F(Compare, ADifferingDigestExitsOne) {
  const Outcome outcome = compare({whole_, whole_, report({{"a/1", "11"}, {"a/2", "99"}})});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_TRUE(contains(outcome.out, "MISMATCH a/2"));
}

TEST_F(Compare, MissingCasesAreNotRunAndNeverEqual) {
  const Json partial = report({{"a/1", "11"}});
  const Outcome outcome = compare({whole_, partial});
  EXPECT_EQ(outcome.code, 0);
  EXPECT_TRUE(contains(outcome.out, "1 equal, 1 only here   1 equal, 1 not run"));
  EXPECT_EQ(compare({whole_, partial}, true).code, 1);
}

TEST_F(Compare, StrictWantsHardware) {
  Json simulated = whole_;
  simulated["evidence"] = "simulator";
  EXPECT_EQ(compare({whole_, simulated}).code, 0);
  EXPECT_EQ(compare({whole_, simulated}, true).code, 1);
}

TEST_F(Compare, TwoDevicesThatFailAlikeDoNotPass) {
  whole_["cases"]["a/1"]["failure"] = "the guard bytes after 'out' were overwritten";
  EXPECT_EQ(compare({whole_, whole_}).code, 1);
}

TEST_F(Compare, UnusableReportsExitTwo) {
  Json newer = whole_;
  newer["format_version"] = 2;
  for (const auto& [other, message] :
       {std::pair{report({{"c/1", "11"}}), "no case in common"},
        {newer, "2.json: format_version is 2"},
        {Json::object(), "2.json: this is not a conformance report"}}) {
    const Outcome outcome = compare({whole_, other});
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, message));
  }
  EXPECT_EQ(compare({whole_}).code, 2);
}

TEST_F(Compare, ThisBuildAgreesWithTheStoredReports) {
  const std::string fresh = scratch_ / "cpu.json";
  ASSERT_EQ(run_isobit({"conform", "--backend", "cpu", "--report", fresh}).code, 0);
  std::vector<std::string> words{"compare", fresh};
  const Path stored = source_root() / "docs/conformance";
  for (const std::string& name : names_in(stored)) words.push_back(stored / name);
  const Outcome outcome = run_isobit(words);
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace isobit::test
