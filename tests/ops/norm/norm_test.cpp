// The norms against their formulas in f64, and against the sequence of docs/operators/norm.md.
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using Values = std::vector<double>;
using Row = std::span<const double>;

struct Inputs {
  bool centred;
  size_t width;
  double eps;
  double offset;
  Values x;  // Or the sum.
  Values weight;
  Values bias;
  tools::Tensors outputs;  // The sum, if there is one.

  explicit Inputs(const tools::Case& given)
      : centred(given.text("op") == "layer_norm"),
        width((given.tensor("x").shape[1] - given.integer("padding", 0)) /
              given.integer("heads", 1)),
        eps(given.real("eps")),
        offset(centred ? 0 : given.real("weight_offset", 0)),
        x(input_values(given, "x")),
        weight(input_values(given, "weight", width, 1)),
        bias(input_values(given, "bias", width, 0)) {
    if (!given.has_tensor("residual")) return;
    const Values residual = input_values(given, "residual");
    for (size_t i = 0; i < x.size(); ++i) x[i] = round_f32(x[i] + residual[i]);
    x = values_of(outputs["sum"] = like_x(given, "sum_dtype", x));
  }

  static tools::Tensor like_x(const tools::Case& given, const char* type, const Values& values) {
    const tools::Tensor& x = given.tensor("x");
    return tensor_of(given.has_attribute(type) ? tools::type_name(given.float_type(type)) : x.type,
                     {x.shape[0], x.shape[1] - given.integer("padding", 0)}, values);
  }
};

// NOLINTNEXTLINE(misc-no-recursion)
float tree_sum(std::span<const float> row, size_t span, bool of_squares) {
  if (span > 8) {
    const size_t left = std::min(span / 2, row.size());
    return tree_sum(row.first(left), span / 2, of_squares) +
           tree_sum(row.subspan(left), span / 2, of_squares);
  }
  float sum = 0;
  for (const float x : row) sum = of_squares ? std::fma(x, x, sum) : sum + x;
  return sum;
}

tools::Tensors by_the_sequence(const tools::Case& given) {
  Inputs in(given);
  Values y;
  for (auto start = in.x.begin(); start != in.x.end(); start += static_cast<int64_t>(in.width)) {
    std::vector<float> row(start, start + static_cast<int64_t>(in.width));
    const auto mean = [&](bool of_squares) {
      return tree_sum(row, std::bit_ceil(in.width), of_squares) / static_cast<float>(in.width);
    };
    for (int pass = 0; in.centred && pass < 2; ++pass) {
      for (const float centre = mean(false); float& x : row) x -= centre;
    }
    const float scale = 1 / std::sqrt(mean(true) + static_cast<float>(in.eps));
    for (size_t i = 0; i < in.width; ++i) {
      const auto weight = static_cast<float>(in.weight[i]);
      y.push_back(in.centred ? std::fma(row[i] * scale, weight, static_cast<float>(in.bias[i]))
                             : row[i] * scale * (weight + static_cast<float>(in.offset)));
    }
  }
  in.outputs["y"] = Inputs::like_x(given, "dtype", y);
  return in.outputs;
}

testing::AssertionResult follows_the_formula(const tools::Case& given) {
  const Inputs in(given);
  Values y;
  Values slack;
  for (size_t start = 0; start < in.x.size(); start += in.width) {
    const Row row = Row(in.x).subspan(start, in.width);
    const auto count = static_cast<double>(in.width);
    const double mean = in.centred ? std::reduce(row.begin(), row.end()) / count : 0;
    double squares = 0;
    for (const double x : row) squares += (x - mean) * (x - mean);
    for (size_t i = 0; i < in.width; ++i) {
      const double unit = (row[i] - mean) / std::sqrt(squares / count + in.eps);
      const double weight = in.weight[i] + in.offset;
      y.push_back(unit * weight + in.bias[i]);
      slack.push_back(4e-7 * std::abs(weight) * (std::abs(unit) + (in.centred ? 0.25 : 0)));
    }
  }
  return is_near(on_cpu(given).at("y"), y, slack);
}

// Each with both operators.
std::vector<tools::Case> norm_cases(std::initializer_list<const char*> list) {
  std::vector<tools::Case> cases;
  for (const std::string words : list) {
    cases.push_back(case_of("layer_norm", words));
    cases.push_back(case_of("rms_norm", words));
    cases.back().tensors.erase("bias");
  }
  return cases;
}

TEST(Norms, FollowTheirFormulasWhateverTheMean) {
  for (const tools::Case& given : norm_cases({
           "x:f32:3x4096 weight:f32:4096 bias:f32:4096 eps=1e-5",
           "x:f32:3x1001:0:1000000 weight:f32:1001 eps=1e-12",
           "x:f32:2x131072:-2:-500 eps=0",
           "x:f32:4x7:-12 weight:bf16:7 eps=1e-6 weight_offset=1",
           "x:bf16:3x768:3:200 residual:f16:3x768 weight:f16:768 bias:bf16:768 eps=1e-5 dtype=f32",
           "x:f16:3x384:8 weight:f16:64 heads=6 eps=1e-5",
       })) {
    EXPECT_TRUE(follows_the_formula(given)) << given.text("op") << given.tensor("x").shape[1];
    EXPECT_EQ(difference_on_cpu_targets(given, by_the_sequence(given)), "");
  }
}

class NormTest : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(NormTest);

TEST_P(NormTest, KeepsTheWrittenSequence) {
  for (const tools::Case& given : norm_cases({
           "x:bf16:2x1160 special:2000 residual:bf16:2x1160 weight:bf16:1160 bias:bf16:1160 "
           "eps=1e-5",
           "x:f16:3x400 weight:f16:128 heads=3 padding=16 eps=1e-6 weight_offset=1",
           "x:f32:2x267:0:9 residual:f16:2x267 bias:f32:267 eps=0.1 sum_dtype=bf16 dtype=f16",
       })) {
    expect_outputs(given, by_the_sequence(given));
    expect_outputs_from_graph(given, by_the_sequence(given));
  }
}

// Another kernel takes over after 256 rows. Engines have changed their order of summing there.
TEST_P(NormTest, GivesARowTheSameBitsAloneAndFrom256TokensOn) {
  const tools::Case batch = case_of("rms_norm", "x:bf16:257x264 weight:bf16:264 eps=1e-5");
  const tools::Tensor whole = by_the_sequence(batch).at("y");
  std::set<std::string_view> kernels;
  for (const int64_t rows : {1, 256, 257}) {
    tools::Case part = batch;
    part.tensors["x"] = rows_of(batch.tensor("x"), 257 - rows, rows);
    tools::BoundCase bound(context(), part);
    for (const Launch& launch : bound.run()) kernels.insert(launch.shape_class);
    EXPECT_EQ(
        tools::first_difference(bound.frame().outputs(), {{"y", rows_of(whole, 257 - rows, rows)}}),
        "");
  }
  EXPECT_EQ(kernels.size(), GetParam() == ISOBIT_BACKEND_CPU ? 0 : 2);
}

TEST_P(NormTest, WritesTheBytesOfLinearRound) {
  for (const tools::Case& given : norm_cases({
           "x:f32:3x264 residual:f32:3x264 weight:bf16:264 eps=1e-5 rounded=standard keep_y=0",
           "x:bf16:9x136 special:500 weight:f16:136:-9 bias:f16:136 eps=1e-5 dtype=f16 "
           "rounded=high",
           "x:f16:1x131 weight:f32:131:-100 eps=1e-5 dtype=bf16 rounded=high keep_y=0",
       })) {
    expect_outputs(given, unfused_outputs(given));
  }
}

TEST(Norms, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Context two({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 2});
  for (const tools::Case& given : norm_cases({"x:bf16:21x4200 eps=1e-5 rounded=high"})) {
    EXPECT_EQ(tools::first_difference(tools::execute(two, given), unfused_outputs(given)), "");
  }
}

TEST(Norms, NameWhatIsWrong) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1});
  alignas(16) std::array<float, 64> memory{};
  const auto error_with = [&](void (*change)(isobit_rms_norm_args&)) {
    isobit_rms_norm_args args{.rows = 2,
                              .width = 8,
                              .x_dtype = ISOBIT_F32,
                              .residual_dtype = ISOBIT_F32,
                              .y_dtype = ISOBIT_F32,
                              .x = memory.data(),
                              .y = &memory[32]};
    change(args);
    return error_of([&] { rms_norm(cpu, args); });
  };
  EXPECT_EQ(error_with([](auto& a) { a.y = const_cast<void*>(a.x); }), "no error");
  EXPECT_TRUE(contains(error_with([](auto& a) { a.y = nullptr; }), "y and rounded are both null"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.width = (1 << 17) + 1; }), "width"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.rows = 1 << 26, a.width = 129; }), "2^33"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.eps = -1; }), "eps"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.x_stride = 7; }), "x_stride"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.x_stride = 30; }), "y overlaps x"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.sum = a.y; }), "residual is null"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.residual = a.x, a.sum_dtype = ISOBIT_F32; }),
                       "sum is null"));
  EXPECT_TRUE(
      contains(error_with([](auto& a) { a.x = a.y, a.y_dtype = ISOBIT_F16; }), "types differ"));
  EXPECT_TRUE(
      contains(error_with([](auto& a) { a.y = static_cast<char*>(a.y) + 2; }), "y is not aligned"));
  EXPECT_TRUE(
      contains(error_with([](auto& a) { std::swap(a.y, a.rounded); }), "rounded_bytes is 0"));
  EXPECT_TRUE(contains(error_with([](auto& a) { a.rounded = a.y, a.heads = 2; }), "heads is 2"));
}

}  // namespace
}  // namespace isobit::test
