#include "base/error.h"
#include "conformance/report.h"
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
  EXPECT_TRUE(contains(compare({whole_, partial}, true).out, "2.json: 2 cases were not run"));
}

TEST_F(Compare, TwoDevicesThatFailAlikeDoNotPass) {
  whole_["cases"]["a/1"]["failure"] = "the guard bytes after 'out' were overwritten";
  EXPECT_EQ(compare({whole_, whole_}).code, 1);
}

TEST_F(Compare, UnusableReportsExitTwo) {
  Json newer = whole_;
  newer["format_version"] = 3;
  for (const auto& [other, message] :
       {std::pair{report({{"c/1", "11"}}), "no case in common"},
        {newer, "2.json: format_version is 3"},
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

TEST_F(Compare, AReportIsWrittenAsItWasRead) {
  tools::Report written = tools::read_report(source_root() / "docs/conformance/gfx942.json");
  written.device = "a \"name\": \\";
  written.failures = {"one", "two"};
  written.machine_code["mhc_pre"] = "abc";
  written.cases["a/1"] = {"", {"v"}, "it failed\n  replay: it"};
  const std::string text = tools::to_json(written);
  EXPECT_TRUE(tools::parse_report(text) == written);
  EXPECT_LT(std::ranges::count(text, '\n'), written.suite_size + 150);
}

TEST_F(Compare, TwoRunsOnOneDeviceAreTwoReports) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  EXPECT_NE(tools::start_report(context).run_id, tools::start_report(context).run_id);
}

// Two runs of a real report.
class StrictCompare : public Compare {
 protected:
  StrictCompare() { two_["run_id"] = "another"; }

  void expect(const Json& other, int code, const std::string& message) {
    const Outcome outcome = compare({one_, other}, true);
    EXPECT_EQ(outcome.code, code) << message;
    EXPECT_TRUE(contains(outcome.out + outcome.err, message));
  }

  // Both get the change, so that comparing them cannot show it.
  void expect_gap(const Json& patch, const std::string& message) {
    Json first = one_;
    Json second = two_;
    first.merge_patch(patch);
    second.merge_patch(patch);
    EXPECT_EQ(compare({first, second}).code, 0) << message;
    const Outcome outcome = compare({first, second}, true);
    EXPECT_EQ(outcome.code, 1) << message;
    EXPECT_TRUE(contains(outcome.out, message));
  }

  static constexpr const char* kCase = "bigram_embed/plain";
  Json one_ = tools::read_json_object(source_root() / "docs/conformance/h100.json");
  Json two_ = one_;
};

TEST_F(StrictCompare, WholeReportsPass) { expect(two_, 0, "equal"); }

TEST_F(StrictCompare, OneRunGivenTwiceIsRefused) {
  expect(one_, 2, "are the same report");
  EXPECT_EQ(compare({one_, one_}).code, 0);
  one_ = two_;
  two_["device"] = "NVIDIA H200";
  expect(two_, 2, "are the same report");
  one_.erase("run_id");
  expect(one_, 2, "are the same report");
}

TEST_F(StrictCompare, WhatBothReportsLackIsAGap) {
  expect_gap({{"cases", {{kCase, nullptr}}}}, "cases, and its suite has");
  expect_gap({{"cases", {{kCase, nullptr}}}, {"skipped", {{kCase, "why"}}}}, "1 cases were not");
  expect_gap({{"cases", {{kCase, {{"digest", std::string(64, '0')}}}}}}, "its digest is wrong");
  expect_gap({{"numerics_revisions", {{"future", 1}}}}, "it has no case of future");
  expect_gap({{"numerics_revisions", nullptr}, {"machine_code", nullptr}}, "no numerics revision");
  expect_gap({{"variant_sets", std::vector(one_["variant_sets"].size(), Json::array())}},
             "launched a kernel");
  expect_gap({{"evidence", "emulator"}}, "its evidence is emulator");
  expect_gap({{"backend", "tpu"}}, "its back end is tpu");
  expect_gap({{"architecture", "x86_64"}}, "not a GPU's");
}

TEST_F(StrictCompare, AReportThatContradictsItselfIsRefusedEvenLoosely) {
  const std::pair<Json, const char*> claims[] = {
      {{{"backend", "cpu"}}, "hardware, but its back end is cpu"},
      {{{"backend", "sim64"}}, "hardware, but its back end is sim64"},
      {{{"evidence", "cpu"}}, "cpu, but its back end is gpu"},
      {{{"device", "CPU (x86_64)"}}, "its device is CPU"},
      {{{"device", "simulator, waves of 32"}}, "its device is simulator"},
      {{{"driver", "none"}}, "had no driver"},
      {{{"architecture", "gfx942"}}, "not of one vendor"},
      {{{"skipped", {{kCase, "why"}}}}, "both run and skipped"},
      {{{"backend", "cpu"}, {"evidence", "cpu"}, {"machine_code", nullptr}}, "kernel on the CPU"},
      {{{"machine_code", {{"future", "00"}}}}, "not one of its operators"},
      {{{"cases", {{kCase, {{"variant_set", 999}}}}}}, "no variant_set 999"},
      {{{"format", "another"}}, "not a conformance report"}};
  for (const auto& [patch, message] : claims) {
    Json claim = two_;
    claim.merge_patch(patch);
    expect(claim, 2, message);
    EXPECT_EQ(compare({one_, claim}).code, 2) << message;
  }
  std::string twice = two_.dump();
  twice.insert(twice.find(concat("\"", kCase)), concat("\"", kCase, "\":{},"));
  EXPECT_TRUE(contains(error_of([&] { tools::parse_report(twice); }), "repeats a"));
}

}  // namespace
}  // namespace isobit::test
