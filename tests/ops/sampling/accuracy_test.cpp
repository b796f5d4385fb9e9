// The sampling family against its formulas in f64. Every back end has the CPU's bits.
#include <algorithm>
#include <cmath>

#include "ops/sampling/support.h"

namespace isobit::test {
namespace {

using OptionValues = std::map<std::string, double>;

TEST(LogSoftmax, IsWithinItsBoundOfF64) {
  using enum LogitValues;
  for (const tools::SamplingSpec& spec :
       std::vector<tools::SamplingSpec>{{"log_softmax", 1, 200000, "F32", kFlat},
                                        {"log_softmax", 1, 50257, "BF16", kPeaked},
                                        {"log_softmax", 1, 5000, "F16", kMasked},
                                        {"log_softmax", 1, 3, "F32", kFlat}}) {
    const Case given = sampling_case(spec);
    const std::vector<double> logits = values_of(given.tensor("logits"));
    const std::vector<double> found = values_of(on_cpu(given).at("logprobs"));
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    int64_t outside = 0;
    for (size_t i = 0; i < logits.size(); ++i) {
      const double exact = logits[i] - std::log(sum);
      const double bound = 5e-7 + 0x1p-22 * std::abs(exact);
      const bool holds =
          std::isinf(exact) ? found[i] == exact : std::abs(found[i] - exact) <= bound;
      outside += holds ? 0 : 1;
    }
    EXPECT_EQ(outside, 0) << spec.vocabulary;
  }
}

TEST(LogSoftmax, ANearlyCertainTokenKeepsItsDigits) {
  Case given = draws_from({-18, 0}, 1);
  given.attributes["op"] = "log_softmax";
  EXPECT_NEAR(values_of(on_cpu(given).at("logprobs"))[1] / -std::exp(-18.0), 1, 1e-4);
}

// `logits` fall, so a token's id is its place.
std::vector<double> chances(const std::vector<float>& logits, OptionValues options) {
  options.merge(OptionValues{{"temperature", 1}, {"top_k", logits.size()}, {"top_p", 1}});
  std::vector<double> masses(logits.size());
  for (int i = 0; i < options["top_k"]; ++i)
    masses[i] = std::exp(logits[i] / options["temperature"]);
  const double wanted = options["top_p"] * std::reduce(masses.begin(), masses.end());
  double kept = 0;
  for (double& mass : masses) {
    if (kept >= wanted || mass < options["min_p"] * masses[0]) mass = 0;
    kept += mass;
  }
  for (double& mass : masses) mass /= kept;
  return masses;
}

// Pearson's statistic as a standard normal variate, by Wilson and Hilferty's cube root. It is
// infinite if a token was drawn that has no chance.
double deviation(const Case& given, const std::vector<double>& expected) {
  const Tensor tokens = on_cpu(given).at("tokens");
  std::vector<double> counts(expected.size());
  for (const int32_t token : tokens.as<int32_t>()) ++counts.at(token);
  double statistic = 0;
  double freedom = -1;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (expected[i] == 0 && counts[i] == 0) continue;
    const double mean = expected[i] * static_cast<double>(tokens.count());
    statistic += (counts[i] - mean) * (counts[i] - mean) / mean;
    ++freedom;
  }
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance);
}

class SampleChiSquared : public testing::Test {
 protected:
  static constexpr int kDraws = 6000;
  static constexpr double kLimit = 3.3;  // Passed by chance once in a thousand, on either side.

  void expect_fit(const OptionValues& options) const {
    EXPECT_LT(std::abs(deviation(draws_from(logits_, kDraws, options), chances(logits_, options))),
              kLimit);
  }

  std::vector<float> logits_{2, 1.7F, 1.5F, 1.5F, 1, 0.6F, 0.5F, 0, -0.3F, -1, -1.5F, -INFINITY};
};

TEST_F(SampleChiSquared, NoOption) { expect_fit({}); }
TEST_F(SampleChiSquared, LowTemperature) { expect_fit({{"temperature", 0.7}}); }
TEST_F(SampleChiSquared, HighTemperature) { expect_fit({{"temperature", 3}}); }
TEST_F(SampleChiSquared, TopK) { expect_fit({{"top_k", 7}}); }
TEST_F(SampleChiSquared, TopP) { expect_fit({{"top_p", 0.85}}); }
TEST_F(SampleChiSquared, MinP) { expect_fit({{"min_p", 0.12}}); }

// Here min_p is the last to cut, and then top_p is. Either would cut elsewhere in another order.
TEST_F(SampleChiSquared, AllInTheirOrder) {
  expect_fit({{"temperature", 1.4}, {"top_k", 9}, {"top_p", 0.9}, {"min_p", 0.4}});
  expect_fit({{"temperature", 1.4}, {"top_k", 7}, {"top_p", 0.8}, {"min_p", 0.4}});
}

TEST_F(SampleChiSquared, OneSeedAtEveryPosition) {
  Case given = draws_from(logits_, kDraws);
  std::ranges::fill(given.tensors["seeds"].as<int64_t>(), 42);
  const auto positions = given.tensors["positions"].as<int32_t>();
  std::iota(positions.begin(), positions.end(), 0);
  EXPECT_LT(std::abs(deviation(given, chances(logits_, {}))), kLimit);
}

TEST_F(SampleChiSquared, TellsTemperaturesATenthApart) {
  EXPECT_GT(deviation(draws_from(logits_, kDraws), chances(logits_, {{"temperature", 0.9}})),
            kLimit);
}

}  // namespace
}  // namespace isobit::test
