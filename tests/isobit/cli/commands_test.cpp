#include "files/json.h"
#include "files/safetensors.h"
#include "harness/case_file.h"
#include "operators/lut/adapters.h"
#include "ops/lut/model.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

using tools::Json;

void expect_error(const std::vector<std::string>& arguments, const std::string& message) {
  const Outcome outcome = run_isobit(arguments);
  EXPECT_EQ(outcome.code, 2) << message;
  EXPECT_TRUE(contains(outcome.err, message));
}

TEST(Command, MisuseExitsTwoAndHelpDoesNot) {
  EXPECT_EQ(run_isobit({"--help"}).code, 0);
  expect_error({}, "dequantize");
  expect_error({"frobnicate"}, "frobnicate");
  expect_error({"conform", "--backend", "tpu"}, "tpu");
  expect_error({"conform", "--filter", "nothing*"}, "matches no case");
  expect_error({"conform", "--backend", "gpu", "--device", "99"}, "GPU");
  expect_error({"conform", "--report", "/nonexistent/report.json"}, "/nonexistent");
  expect_error({"info", "--device", "all"}, "--device is 'all'");
  expect_error({"bench", "--backend", "sim32"}, "simulator");
  expect_error({"tune", "--backend", "cpu"}, "on a GPU");
}

TEST(Command, InfoSaysWhatAutoChoseAndWhereTheTableCameFrom) {
  EXPECT_TRUE(contains(run_isobit({"info"}).err, "auto chose "));
  const Outcome outcome = run_isobit({"info", "--backend", "sim64"});
  EXPECT_TRUE(contains(outcome.out, "built-in for gfx942, derived"));
  EXPECT_TRUE(contains(outcome.out, "architectures built"));
}

TEST(Command, AReportHoldsWhatRanAndWhatDidNot) {
  const Scratch scratch;
  const std::string name = "lut_dequantize/fp4-f16-n2048-b64";
  ASSERT_EQ(run_isobit({"conform", "--backend", "sim64", "--device", "all", "--filter", name,
                        "--report", scratch / "r.json"})
                .code,
            0);
  const Json report = tools::read_json_object(scratch / "r.json");
  EXPECT_EQ(report["format_version"], 2);
  EXPECT_EQ(report["evidence"], "simulator");
  EXPECT_EQ(report["numerics_revisions"]["lut_dequantize"], 1);
  EXPECT_EQ(report["suite_size"], report["skipped"].size() + 1);
  EXPECT_EQ(report["cases"].size(), 1);
  EXPECT_EQ(report["variant_sets"][report["cases"][name]["variant_set"].get<int>()].size(),
            tools::compiled_variants(Context({.backend = ISOBIT_BACKEND_SIM64}), "lut_dequantize")
                .size());
  EXPECT_TRUE(report["skipped"].contains("lut_dequantize/fp4-f16-n1-b64"));
}

TEST(Command, ConformRecordsSkippedCasesWithTheirReasons) {
  const Scratch scratch;
  const auto conform = [&](const std::string& pattern, const std::string& reason) {
    return run_isobit({"conform", "--backend", "cpu", "--filter", "nvfp4_dequantize/divide-*",
                       "--skip", "*-huge", "too big", "--skip", pattern, reason, "--report",
                       scratch / "r.json"});
  };
  EXPECT_TRUE(contains(conform("absent", "why").err, "'absent' matches no case"));
  EXPECT_TRUE(contains(conform("*-subnormal", "").err, "empty reason"));
  EXPECT_TRUE(contains(conform("*", "why").err, "leaves no case"));
  EXPECT_TRUE(names_in(scratch.path()).empty());

  ASSERT_EQ(conform("*-subnormal", "too small").code, 0);
  const Json report = tools::read_json_object(scratch / "r.json");
  const std::string stem = "nvfp4_dequantize/divide-f32-n4096-";
  EXPECT_EQ(report["skipped"][stem + "huge"], "too big");
  EXPECT_EQ(report["skipped"][stem + "subnormal"], "too small");
  EXPECT_FALSE(report["cases"].contains(stem + "huge"));
  EXPECT_FALSE(report["cases"].empty());
}

TEST(Command, BenchPrintsJsonOnRequest) {
  const Outcome outcome = run_isobit(
      {"bench", "--backend", "cpu", "--filter", "lut_dequantize/nf4-bf16-1024x1024", "--json"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Json median = Json::parse(outcome.out)["benchmarks"][1];
  EXPECT_EQ(median["aggregate_name"], "median");
  const double bytes =
      median["bytes_per_second"].get<double>() * median["real_time"].get<double>() * 1e-6;
  EXPECT_NEAR(bytes, 1024 * 1024 * (2 + 0.5 + 4.0 / 64), 1);
  EXPECT_TRUE(median.contains("share_of_copy_ceiling"));
}

class RunCommand : public testing::Test {
 protected:
  void expect_refused(const tools::Case& given, const std::string& message) {
    tools::write_tensors(input_, given.tensors, given.attributes);
    expect_error({"run", input_, "-o", output_}, "case.safetensors: " + message);
    EXPECT_EQ(names_in(scratch_.path()), std::vector<std::string>{"case.safetensors"});
  }

  tools::Case with(const std::string& attribute, const std::string& value) {
    tools::Case changed = case_;
    changed.attributes[attribute] = value;
    return changed;
  }

  Scratch scratch_;
  std::string input_ = scratch_ / "case.safetensors";
  std::string output_ = scratch_ / "out.safetensors";
  tools::Generator random_{"run"};
  tools::Case case_ = tools::make_lut_case(random_, {.count = 999, .nested_block_size = 4});
};

TEST_F(RunCommand, WritesTheSameFileFromEveryBackEnd) {
  tools::write_case(input_, case_);
  ASSERT_EQ(run_isobit({"run", input_, "-o", output_, "--backend", "cpu"}).code, 0);
  EXPECT_EQ(tools::read_tensors(output_).tensors, lut_model(case_));
  const std::string from_cpu = tools::read_text(output_);
  for (const char* backend : {"auto", "sim64"}) {
    ASSERT_EQ(run_isobit({"run", input_, "-o", output_, "--backend", backend}).code, 0);
    EXPECT_EQ(tools::read_text(output_), from_cpu);
  }
  expect_error({"run", input_, "-o", input_}, "is the case file itself");
}

TEST_F(RunCommand, ABadCaseIsExplainedAndWritesNothing) {
  expect_refused(with("op", "no_such_op"), "unknown operator 'no_such_op'");
  expect_refused(with("count", "12x"), "attribute 'count' is '12x'");
  expect_refused(with("count", "5000"), "tensor 'codes' is U8 [500], but 2500");
  expect_refused(with("dtype", "f64"), "attribute 'dtype' is 'f64'");
  expect_refused(with("end", "1000"), "attributes 'begin' and 'end'");
  expect_refused(with("isobit_case_version", "2"), "isobit_case_version is 2");
  case_.tensors.erase("nested_table");
  expect_refused(case_, "tensor 'nested_table' is missing");
}

}  // namespace
}  // namespace isobit::test
