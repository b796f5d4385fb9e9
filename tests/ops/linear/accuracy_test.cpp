// The distance from the f64 product, for the worst row and before the output's rounding. It prints
// the figures of docs/operators/linear.md.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include "operators/linear/adapters.h"
#include "ops/linear/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;

constexpr int64_t kRows = 16;
constexpr int64_t kOutputs = 128;
constexpr int64_t kInputs = 4096;

Tensor normal(int64_t rows, uint32_t seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> draw;
  std::vector<float> values(rows * kInputs);
  for (float& value : values) value = draw(engine);
  return Tensor::of("F32", {rows, kInputs}, values);
}

Case dense() {
  static const Case kCase{{{"op", "linear"}, {"inputs", std::to_string(kInputs)}},
                          {{"x", normal(kRows, 1)}, {"weight", normal(kOutputs, 2)}}};
  return kCase;
}

void expect_errors_under(Case given, const std::string& name, double standard, double high) {
  std::printf("%-44s", name.c_str());
  for (const auto& [precision, limit] : {std::pair{"standard", standard}, {"high", high}}) {
    given.attributes["precision"] = precision;
    const double error =
        worst_row_error(given, execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("y"));
    std::printf("  %s %.1e", precision, error);
    EXPECT_LT(error, limit) << name << " " << precision;
  }
  std::printf("\n");
}

Case with_large_channels(int64_t count, float gain, bool zero_weights) {
  Case given = dense();
  const auto scale = [&](const char* name, float factor) {
    const std::span<float> values = given.tensors.at(name).as<float>();
    for (size_t i = 7; i < values.size(); i += kInputs / count) values[i] *= factor;
  };
  scale("x", gain);
  if (zero_weights) scale("weight", 0);
  return given;
}

TEST(LinearAccuracy, OfDenseWeights) {
  expect_errors_under(dense(), "normal", 2e-3, 2e-5);
  expect_errors_under(with_large_channels(64, 30, false), "64 channels x 30", 2e-3, 2e-5);
  expect_errors_under(with_large_channels(64, 30, true), "the same, with zero weights", 7e-3, 2e-5);
  expect_errors_under(with_large_channels(1, 3000, false), "1 channel x 3000", 2e-3, 2e-5);
  expect_errors_under(with_large_channels(1, 3000, true), "the same, with a zero weight", 0.2,
                      1e-3);
}

// The normal weight, with each block's largest value at `top` and each value at its nearest code.
Case quantized(const std::string& format, int64_t block, double top) {
  tools::Generator generator("accuracy");
  Case given = make_linear_case(generator, {.format = format,
                                            .outputs = kOutputs,
                                            .inputs = kInputs,
                                            .block_size = block,
                                            .scale_type = "F32"});
  const bool nf4 = format == "nf4";
  Tensor& codes = given.tensors.at(nf4 ? "codes" : format == "int4" ? "weight_packed" : "weight");
  const bool nibbles = nf4 || format == "int4";

  // The model says what each code is worth.
  std::vector<std::pair<double, int>> levels;
  for (int code = 0; code < 256; ++code) codes.bytes[code] = code;
  const LinearWeight sample = read_linear_weight(given);
  for (int code = 0; code < (nibbles ? 16 : 256); ++code) {
    const double value = sample.value[nibbles ? 2 * code + (nf4 ? 1 : 0) : code];
    if (!std::isnan(value)) levels.emplace_back(value, code);
  }
  std::ranges::sort(levels);

  const Case source = dense();
  const float* weight = source.tensor("weight").as<float>().data();
  const std::span<float> scales = given.tensors.at(nf4 ? "absmax" : "weight_scale").as<float>();
  std::ranges::fill(codes.bytes, 0);
  for (int64_t first = 0; first < kOutputs * kInputs; first += block) {
    double peak = 0;
    for (int64_t i = first; i < first + block; ++i) peak = std::fmax(peak, std::abs(weight[i]));
    scales[first / block] = static_cast<float>(peak / top);
    for (int64_t i = first; i < first + block; ++i) {
      const double value = weight[i] * top / peak;
      const auto* above = std::lower_bound(&levels[1], &levels.back(), std::pair(value, 0));
      const int code = (above->first - value < value - above[-1].first ? above : above - 1)->second;
      codes.bytes[nibbles ? i / 2 : i] |= code << (nibbles && (i % 2 == 1) != nf4 ? 4 : 0);
    }
  }
  given.tensors["x"] = source.tensor("x");
  return given;
}

TEST(LinearAccuracy, OfQuantizedNormalWeights) {
  expect_errors_under(quantized("nf4", 64, 1), "nf4, blocks of 64", 3.5e-3, 3.5e-3);
  expect_errors_under(quantized("int4", 128, 7), "int4, groups of 128", 3.5e-3, 3.5e-3);
  expect_errors_under(quantized("fp8", 128, 448), "fp8, blocks of 128", 3.5e-3, 3.5e-3);
  expect_errors_under(quantized("int8", kInputs, 127), "int8, a scale for each output", 3.5e-3,
                      3.5e-3);
}

// Random scales are harder: an output's step follows its largest chunk.
TEST(LinearAccuracy, OfRandomCodesAndScales) {
  for (const auto& [format, block] : {std::pair{"v1", 128},
                                      {"fp4", 64},
                                      {"mxfp4", 32},
                                      {"iq4_nl", 32},
                                      {"q4_k", 256},
                                      {"q6_k", 256},
                                      {"int4-asymmetric", 32}}) {
    tools::Generator generator("accuracy");
    Case given = make_linear_case(
        generator, {.format = format, .outputs = kOutputs, .inputs = kInputs, .block_size = block});
    given.tensors["x"] = dense().tensor("x");
    // An offset is rounded to the grid too, which doubles the square of the error.
    const double limit = format == std::string("q4_k") ? 5e-3 : 3.5e-3;
    expect_errors_under(given, format, limit, limit);
  }
}

}  // namespace
}  // namespace isobit::test
