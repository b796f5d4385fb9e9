// The distance from f64, and faults that other mHC kernels have shipped.
#include <cmath>

#include "ops/mhc/support.h"

namespace isobit::test {
namespace {

class MhcAccuracy : public BackendTest {
 protected:
  // A 16-bit output may be off by its own rounding, and by one more of the step before it.
  void expect_close_to_f64(const Case& given) const {
    const auto expected = mhc_model_in_f64(given);
    for (const std::string& variant : variants(given.text("op"))) {
      for (const auto& [name, got] : tools::execute(context(), given, variant)) {
        const double bound = got.type == "F32" ? 2e-6 : got.type == "F16" ? 0x1p-11 : 0x1p-8;
        EXPECT_LT(worst_error(got, expected.at(name)), bound) << name << " " << variant;
      }
    }
  }

  // One token, whose streams are constant.
  static Case constant_streams(const std::string& op, const std::string& type,
                               const std::array<double, 4>& streams) {
    Case given = mhc_case({.op = op, .hidden = kHidden, .type = type, .shifted = true});
    given.tensors["residual"] = rows_of(type, {1, 4, kHidden}, {streams.begin(), streams.end()});
    return given;
  }

  static Tensor rows_of(const std::string& type, const tools::Shape& shape,
                        const std::vector<double>& constants) {
    std::vector<double> values;
    for (const double constant : constants) values.insert(values.end(), kHidden, constant);
    return tensor_of(type, shape, values);
  }

  static constexpr int64_t kHidden = 64;
};
ISOBIT_TEST_ON_EVERY_BACKEND(MhcAccuracy);

// The bits are the same everywhere, so one back end measures them for all.
TEST(MhcAccuracyOnCpu, TheProjectionIsWithinTwoMillionthsOfF64) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  for (const MhcValues values : {MhcValues::kPlain, MhcValues::kMassive}) {
    for (const auto& [tokens, hidden] : {std::pair{32, 4096}, {16, 7168}, {4, 20001}}) {
      const Case given = mhc_case({.tokens = tokens, .hidden = hidden, .values = values});
      const double error = worst_error(tools::execute(context, given).at("mixes"),
                                       mhc_model_in_f64(given).at("mixes"));
      EXPECT_LT(error, 2e-6) << hidden;
      RecordProperty(concat("error_", hidden, values == MhcValues::kPlain ? "" : "_massive"),
                     tools::exact_text(static_cast<float>(error)));
    }
  }
}

TEST_P(MhcAccuracy, EveryOperatorIsCloseToF64) {
  for (const char* op : kMhcOperators) {
    expect_close_to_f64(mhc_case({.op = op, .tokens = 2, .hidden = 128, .norm_type = "BF16"}));
    expect_close_to_f64(mhc_case(
        {.op = op, .tokens = 2, .streams = 3, .hidden = 99, .type = "F16", .shifted = true}));
  }
}

TEST_P(MhcAccuracy, RowsOfVeryDifferentScaleShareAWaveOf64) {
  expect_close_to_f64(mhc_case({.tokens = 64,
                                .hidden = 64,
                                .values = MhcValues::kRowScaled,
                                .norm_type = "BF16",
                                .sinkhorn_iters = 1}));
}

// The mean square is below rms_eps here, so a kernel that clamps or ignores either is far off.
TEST_P(MhcAccuracy, InputsNear1eMinus11WithRmsEps1eMinus20) {
  expect_close_to_f64(
      mhc_case({.tokens = 2, .hidden = 128, .values = MhcValues::kTiny, .norm_type = "F32"}));
}

TEST_P(MhcAccuracy, CombIsIndexedBySourceAndThenTarget) {
  Case given = constant_streams("mhc_post", "BF16", {1, 2, 3, 4});
  given.tensors["post"] = tensor_of("F32", {1, 4}, {0, 0, 0, 0});
  given.tensors["comb"] =
      tensor_of("F32", {1, 4, 4}, {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0});
  expect_outputs(given, {{"out", rows_of("BF16", {1, 4, kHidden}, {4, 1, 2, 3})}});
}

TEST_P(MhcAccuracy, ResultsAreRoundedToNearestEvenAndNotTruncated) {
  for (const auto& [type, ulp] : {std::pair{"BF16", 0x1p-7}, {"F16", 0x1p-10}}) {
    Case post = constant_streams("mhc_post", type, {0, 0, 0, 0});
    post.tensors["x"] = rows_of(type, {1, kHidden}, {1});
    post.tensors["post"] =
        tensor_of("F32", {1, 4}, {1 + 0.75 * ulp, 1 + 0.5 * ulp, 1 + 1.5 * ulp, -1 - 0.75 * ulp});
    expect_outputs(post,
                   {{"out", rows_of(type, {1, 4, kHidden}, {1 + ulp, 1, 1 + 2 * ulp, -1 - ulp})}});

    Case pre = constant_streams("mhc_pre", type, {1, ulp, 0, 0});
    pre.tensors["pre_in"] = tensor_of("F32", {1, 4}, {1, 0.75, 0, 0});
    for (const std::string& variant : variants("mhc_pre")) {
      EXPECT_TRUE(tools::execute(context(), pre, variant).at("layer_input") ==
                  rows_of(type, {1, kHidden}, {1 + ulp}));
    }
  }
}

// Outputs start as NaNs. The widths end just past a vector, a slice and a round of the bins.
TEST_P(MhcAccuracy, TheTailOfARowIsWritten) {
  for (const char* op : kMhcOperators) {
    for (const int64_t hidden : {9, 264, 4160}) {
      const Case given = mhc_case({.op = op, .hidden = hidden, .sinkhorn_iters = 1});
      expect_outputs(given, mhc_model(given));
    }
  }
}

TEST_P(MhcAccuracy, NoTokensLaunchNothing) {
  for (const char* op : kMhcOperators) {
    const Case given = mhc_case({.op = op, .tokens = 0, .hidden = 64});
    tools::BoundCase bound(context(), given);
    EXPECT_TRUE(bound.run().empty());
    bound.frame().check_untouched();
  }
}

}  // namespace
}  // namespace isobit::test
