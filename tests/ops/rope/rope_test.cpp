// RoPE and its frequencies against their formulas in f64.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using Values = std::vector<double>;

testing::AssertionResult turns_by_the_formula(const tools::Case& given, const tools::Tensor& y) {
  const tools::Shape& shape = given.tensor("x").shape;
  const tools::Tensor& positions = given.tensor("positions");
  const Values x = input_values(given, "x");
  const Values inv_freq = input_values(given, "inv_freq");
  const int64_t pairs = std::ssize(inv_freq);
  const bool half = given.text("layout") == "half";
  Values wanted = x;
  Values slack(x.size());
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    if (head % shape[1] >= given.integer("heads", shape[1])) continue;
    const int64_t position = positions.type == "I64" ? positions.as<int64_t>()[head / shape[1]]
                                                     : positions.as<int32_t>()[head / shape[1]];
    const double gain = position > INT32_MAX ? NAN : given.real("gain", 1);
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double angle = round_f32(round_f32(static_cast<double>(position)) * inv_freq[pair]);
      const int64_t a = head * shape[2] + (half ? pair : 2 * pair);
      const int64_t b = a + (half ? pairs : 1);
      wanted[a] = gain * (x[a] * std::cos(angle) - x[b] * std::sin(angle));
      wanted[b] = gain * (x[b] * std::cos(angle) + x[a] * std::sin(angle));
      slack[a] = slack[b] =
          (std::abs(angle) > 0x1p24 ? 5e-7 : 2e-7) * gain * std::hypot(x[a], x[b]);
    }
  }
  return is_near(y, wanted, slack);
}

class RopeTest : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(RopeTest);

TEST_P(RopeTest, TurnsPairsAndCopiesTheRest) {
  for (const std::string layout : {" layout=half", " layout=interleaved"}) {
    for (const char* words : {
             "x:f32:9x2x80 positions:i32:9:0:16777216 inv_freq:f32:32:-1 gain=1.25",
             "x:f32:7x1x23 positions:i64:7:2147483000:2147484000 inv_freq:f32:9:20",
             "x:bf16:2x41x128 positions:i64:2:-5:9999 inv_freq:f32:64:-3",
             "x:bf16:9x5x40 positions:i32:9:0:9999 inv_freq:f32:8 heads=3 in_place=1",
             "x:f16:3x3x10 positions:i32:3:0:99 inv_freq:f32:1",
         }) {
      const tools::Case given = case_of("rope", words + layout);
      const tools::Tensors outputs = on_cpu(given);
      EXPECT_TRUE(turns_by_the_formula(given, outputs.at("y"))) << words << layout;
      expect_outputs(given, outputs);
      expect_outputs_from_graph(given, outputs);
      if (GetParam() != ISOBIT_BACKEND_CPU) continue;
      EXPECT_EQ(difference_on_cpu_targets(given, outputs), "");
    }
  }
}

TEST_P(RopeTest, CopiesBitsUnchanged) {
  const tools::Case given =
      case_of("rope", "x:bf16:2x2x24 special:2 positions:i32:2:1:9 inv_freq:f32:0 layout=half");
  expect_outputs(given, {{"y", given.tensor("x")}});
}

struct Frequencies {
  std::vector<float> inv_freq;
  float gain = 0;

  explicit Frequencies(isobit_rope_frequencies_args args) : inv_freq(args.pairs) {
    args.inv_freq = inv_freq.data();
    args.gain = &gain;
    rope_frequencies(args);
  }
};

TEST(RopeFrequencies, AreTheReciprocalsOfCorrectlyRoundedPowers) {
  for (const float theta : {1.5F, 1e4F, 5e5F, 1e6F, 3e38F}) {
    for (const int64_t pairs : {1, 40, 48, 64, 1024}) {
      const Frequencies plain({.pairs = pairs, .theta = theta});
      const Frequencies linear(
          {.pairs = pairs, .scaling = ISOBIT_ROPE_SCALING_LINEAR, .theta = theta, .factor = 3});
      for (int64_t i = 0; i < pairs; ++i) {
        const double exponent = round_f32(static_cast<double>(i) / static_cast<double>(pairs));
        ASSERT_EQ(plain.inv_freq[i], round_f32(1 / round_f32(std::pow(theta, exponent))));
        ASSERT_EQ(linear.inv_freq[i], plain.inv_freq[i] / 3);
      }
      EXPECT_EQ(plain.gain, 1);
    }
  }
}

// Both scalings move each frequency some of the way to its quotient by the factor.
template <class Share>
void expect_blend(const isobit_rope_frequencies_args& args, const Share& share_of) {
  const Frequencies scaled(args);
  int blended = 0;
  for (int i = 0; i < args.pairs; ++i) {
    const double plain = std::pow(args.theta, -i / static_cast<double>(args.pairs));
    const double share = std::clamp(share_of(i, plain), 0.0, 1.0);
    blended += share > 0 && share < 1 ? 1 : 0;
    EXPECT_NEAR(scaled.inv_freq[i], plain * (1 - share + share / args.factor), 4e-7 * plain) << i;
  }
  EXPECT_GT(blended, 3);
}

TEST(RopeFrequencies, OfLlama3BlendByTheirTurnsInTheOriginalLength) {
  expect_blend({.pairs = 64,
                .scaling = ISOBIT_ROPE_SCALING_LLAMA3,
                .theta = 5e5F,
                .original_max_position_embeddings = 8192,
                .factor = 8,
                .low_freq_factor = 1,
                .high_freq_factor = 4},
               [](int, double plain) { return (4 - 8192 * plain / (2 * std::numbers::pi)) / 3; });
}

TEST(RopeFrequencies, OfYarnBlendAlongARampAndHaveAGain) {
  isobit_rope_frequencies_args args{.pairs = 32,
                                    .scaling = ISOBIT_ROPE_SCALING_YARN,
                                    .theta = 1.5e5F,
                                    .original_max_position_embeddings = 4096,
                                    .factor = 32};
  const auto pair_with = [](double turns) {
    return 32 * std::log(4096 / (turns * 2 * std::numbers::pi)) / std::log(1.5e5);
  };
  const auto ramp = [](double low, double high) {
    return [=](int i, double) { return (i - low) / (high - low); };
  };
  expect_blend(args, ramp(pair_with(32), pair_with(1)));
  EXPECT_FLOAT_EQ(Frequencies(args).gain, 1 + 0.1 * std::log(32));
  args.truncate = 1;
  args.beta_fast = 16;
  args.beta_slow = 2;
  args.mscale = 2;
  args.mscale_all_dim = 0.5;
  expect_blend(args, ramp(std::floor(pair_with(16)), std::ceil(pair_with(2))));
  EXPECT_FLOAT_EQ(Frequencies(args).gain, (1 + 0.2 * std::log(32)) / (1 + 0.05 * std::log(32)));
}

TEST(Rope, NamesWhatIsWrong) {
  const auto error_in = [](const char* words) {
    return error_of([&] { on_cpu(case_of("rope", words)); });
  };
  EXPECT_TRUE(
      contains(error_in("x:f32:1x1x6 positions:i32:1 inv_freq:f32:4 layout=half"), "4 pairs"));
  EXPECT_TRUE(
      contains(error_in("x:f32:1x1x2049 positions:i32:1 inv_freq:f32:4 layout=half"), "width"));
  EXPECT_TRUE(
      contains(error_in("x:f32:2x1x8 positions:i32:1 inv_freq:f32:4 layout=half"), "'positions'"));
  const auto error_for = [](isobit_rope_frequencies_args args) {
    return error_of([&] { return Frequencies(args); });
  };
  EXPECT_TRUE(contains(error_for({.pairs = 4, .theta = 1}), "theta"));
  EXPECT_TRUE(contains(error_for({.pairs = 4, .theta = NAN}), "theta"));
  EXPECT_TRUE(contains(error_for({.pairs = 4, .scaling = 9, .theta = 2}), "scaling"));
  EXPECT_TRUE(contains(error_for({.pairs = 4,
                                  .scaling = ISOBIT_ROPE_SCALING_LLAMA3,
                                  .theta = 2,
                                  .original_max_position_embeddings = 8,
                                  .factor = 2}),
                       "low_freq_factor"));
}

}  // namespace
}  // namespace isobit::test
