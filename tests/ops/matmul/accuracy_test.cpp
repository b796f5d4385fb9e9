// The distance from the f64 product, for the worst row and before the output's rounding.
#include <algorithm>
#include <cmath>

#include "operators/matmul/adapters.h"
#include "ops/matmul/model.h"
#include "support/backends.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;

constexpr int64_t kRows = 4;
constexpr int64_t kOutputs = 48;
constexpr int64_t kInputs = 1024;

Case layer_case(const std::string& format, int64_t block_size = 64) {
  tools::Generator generator("accuracy");
  return make_matmul_case(generator, {.format = format,
                                      .rows = kRows,
                                      .outputs = kOutputs,
                                      .inputs = kInputs,
                                      .block_size = block_size,
                                      .y_type = "F32"});
}

std::vector<double> product(const Case& given, const std::vector<double>& weight) {
  const std::vector<double> x = values_of(given.tensor("x"));
  std::vector<double> y(kRows * kOutputs);
  for (int64_t i = 0; i < kRows * kOutputs; ++i) {
    for (int64_t k = 0; k < kInputs; ++k) {
      y[i] += x[i / kOutputs * kInputs + k] * weight[i % kOutputs * kInputs + k];
    }
  }
  return y;
}

double worst_row(const Case& given, const std::vector<double>& y) {
  const std::vector<double> exact = product(given, exact_weight(given));
  double worst = 0;
  for (int64_t row = 0; row < kRows; ++row) {
    double error = 0;
    double norm = 0;
    for (int64_t i = row * kOutputs; i < (row + 1) * kOutputs; ++i) {
      error = std::hypot(error, y[i] - exact[i]);
      norm = std::hypot(norm, exact[i]);
    }
    if (!(error / norm <= worst)) worst = error / norm;
  }
  return worst;
}

double our_error(const Case& given) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  return worst_row(given, values_of(tools::execute(cpu, given).at("y")));
}

// Of a route that rounds the weights and the result to bf16 and is otherwise exact.
double bf16_error(const Case& given) {
  const auto rounded = [](const std::vector<double>& values) {
    return values_of(tensor_of("BF16", {std::ssize(values)}, values));
  };
  return worst_row(given, rounded(product(given, rounded(exact_weight(given)))));
}

template <class Factor>
void scale_x(Case& given, const Factor& factor) {
  std::vector<double> x = values_of(given.tensor("x"));
  for (int64_t i = 0; i < std::ssize(x); ++i) x[i] *= factor(i % kInputs);
  given.tensors["x"] = tensor_of("BF16", {kRows, kInputs}, x);
}

TEST(MatmulAccuracy, OnNormalDataIsSetByTheTablesRounding) {
  for (const char* format : {"nf4", "table16"})
    EXPECT_LT(our_error(layer_case(format)), 1e-4) << format;
  // These tables are exact.
  for (const char* format : {"fp4", "v1", "awq", "mxfp4", "q4_0", "iq4_nl", "ggml-mxfp4"}) {
    EXPECT_LT(our_error(layer_case(format, 32)), 3e-6) << format;
  }
}

TEST(MatmulAccuracy, OnHeavyTailsBeatsBf16) {
  Case given = layer_case("nf4");
  tools::Generator random("tails");
  scale_x(given, [&](int64_t) { return 1e4 / static_cast<double>(random.between(1, 10000)); });
  EXPECT_LT(our_error(given), bf16_error(given) / 10);
}

TEST(MatmulAccuracy, WithMassiveChannelsBeatsBf16EvenWhereTheirWeightsAreZero) {
  for (const int64_t period : {1024, 64}) {
    Case given = layer_case("nf4");
    scale_x(given, [&](int64_t k) { return k % period == 0 ? 3000 : 1; });
    EXPECT_LT(our_error(given), bf16_error(given) / 10) << period;
    std::vector<uint8_t>& codes = given.tensors["codes"].bytes;
    for (size_t i = 0; i < codes.size(); i += period / 2) codes[i] = (codes[i] & 15) | 0x70;
    EXPECT_LT(our_error(given), bf16_error(given) / 4) << period;
  }
}

}  // namespace
}  // namespace isobit::test
