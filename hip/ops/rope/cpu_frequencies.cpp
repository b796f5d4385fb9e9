// RoPE's frequencies, by the f32 steps that transformers takes, since models were trained on their
// roundings. Only the power and the logarithms are ours: f64 sums that every host rounds alike.
#include <algorithm>
#include <bit>
#include <numbers>

#include "base/description/checker.h"
#include "base/float_mode.h"
#include "isobit/rope.h"
#include "numerics/indexing.h"

namespace isobit {
namespace {

using Args = isobit_rope_frequencies_args;
using std::numbers::ln2;
using std::numbers::pi;

// For a positive normal x, by the series of atanh.
double logarithm(double x) {
  const int64_t exponent = (std::bit_cast<int64_t>(x * std::numbers::sqrt2) >> 52) - 1023;
  const double fraction = x * std::bit_cast<double>((1023 - exponent) << 52);
  const double s = (fraction - 1) / (fraction + 1);
  double sum = 0;
  for (int odd = 25; odd >= 1; odd -= 2) sum = sum * (s * s) + 1.0 / odd;
  return static_cast<double>(exponent) * ln2 + 2 * s * sum;
}

// For x from 0 to 700.
double exponential(double x) {
  const auto exponent = static_cast<int64_t>(x / ln2);
  const double rest = x - static_cast<double>(exponent) * ln2;
  double sum = 1;
  for (int n = 20; n >= 1; --n) sum = 1 + sum * rest / n;
  return sum * std::bit_cast<double>((1023 + exponent) << 52);
}

// For |x| under 2^63.
double whole_below(double x) {
  const auto whole = static_cast<double>(static_cast<int64_t>(x));
  return whole > x ? whole - 1 : whole;
}

float single(double x) { return static_cast<float>(x); }

float period_of(const Args& args, int64_t pair) {
  const float exponent = static_cast<float>(pair) / static_cast<float>(args.pairs);
  return single(exponential(exponent * logarithm(args.theta)));
}

// torch divides a number by a tensor as the number times the tensor's reciprocal.
float llama3(const Args& args, float frequency) {
  const auto length = static_cast<double>(args.original_max_position_embeddings);
  const float wavelength = 1 / frequency * single(2 * pi);
  if (wavelength > single(length / args.low_freq_factor)) return frequency / args.factor;
  if (wavelength < single(length / args.high_freq_factor) ||
      args.high_freq_factor == args.low_freq_factor)
    return frequency;
  const float smooth = (1 / wavelength * single(length) - args.low_freq_factor) /
                       (args.high_freq_factor - args.low_freq_factor);
  return (1 - smooth) * frequency / args.factor + smooth * frequency;
}

// From 0 for the pairs that turn fast enough to keep their frequency, to 1 for the slow ones.
float yarn_ramp(const Args& args, int64_t pair) {
  const auto pairs = static_cast<double>(args.pairs);
  const auto pair_that_turns = [&](double times) {
    const auto length = static_cast<double>(args.original_max_position_embeddings);
    return pairs * logarithm(length / (times * 2 * pi)) / logarithm(args.theta);
  };
  double low = pair_that_turns(args.beta_fast == 0 ? 32 : args.beta_fast);
  double high = pair_that_turns(args.beta_slow == 0 ? 1 : args.beta_slow);
  if (args.truncate != 0) {
    low = whole_below(low);
    high = -whole_below(-high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  if (low == high) high += 0.001;
  return std::clamp((static_cast<float>(pair) - single(low)) / single(high - low), 0.F, 1.F);
}

float frequency_of(const Args& args, int64_t pair) {
  const float period = period_of(args, pair);
  if (args.scaling == ISOBIT_ROPE_SCALING_PLAIN) return 1 / period;
  if (args.scaling == ISOBIT_ROPE_SCALING_LINEAR) return 1 / period / args.factor;
  if (args.scaling == ISOBIT_ROPE_SCALING_LLAMA3) return llama3(args, 1 / period);
  const float kept = 1 - yarn_ramp(args, pair);
  return 1 / (args.factor * period) * (1 - kept) + 1 / period * kept;
}

float gain_of(const Args& args) {
  if (args.scaling != ISOBIT_ROPE_SCALING_YARN || args.factor <= 1) return 1;
  const auto gain = [&](double scale) { return 0.1 * scale * logarithm(args.factor) + 1; };
  const bool has_both = args.mscale != 0 && args.mscale_all_dim != 0;
  return single(has_both ? gain(args.mscale) / gain(args.mscale_all_dim) : gain(1));
}

void describe_frequencies(Layout& d) {
  d.extent(FIELD(pairs), 1 << 20);
  d.choice(FIELD(scaling), {{"plain", ISOBIT_ROPE_SCALING_PLAIN},
                            {"linear", ISOBIT_ROPE_SCALING_LINEAR},
                            {"llama3", ISOBIT_ROPE_SCALING_LLAMA3},
                            {"yarn", ISOBIT_ROPE_SCALING_YARN}});
  d.number(FIELD(theta)).not_negative();
  d.number(FIELD(factor)).not_negative().only_when("scaling != 'plain'");
  d.number(FIELD(original_max_position_embeddings))
      .within(1, kMaxElements)
      .only_when("scaling >= 'llama3'");
  for (const Member& member : {FIELD(low_freq_factor), FIELD(high_freq_factor)}) {
    d.number(member).not_negative().only_when("scaling == 'llama3'");
  }
  for (const Member& member :
       {FIELD(beta_fast), FIELD(beta_slow), FIELD(mscale), FIELD(mscale_all_dim)}) {
    d.number(member).not_negative().only_when("scaling == 'yarn'");
  }
  d.flag(FIELD(truncate)).only_when("scaling == 'yarn'");
  d.output(FIELD(inv_freq), "f32", "pairs");
  d.output(FIELD(gain), "f32", "1").optional();
}

void write_frequencies(const Args* given) {
  static const CheckedStruct<Args> checks(describe_frequencies, "args");
  const Args args = checks.read_with_tensors(given);
  const DefaultFloatMode mode;
  require(args.theta > 1, "theta must be over 1");
  require(args.scaling == ISOBIT_ROPE_SCALING_PLAIN || args.factor >= 0x1p-64F,
          "factor must be at least 2^-64");
  require(args.scaling != ISOBIT_ROPE_SCALING_LLAMA3 ||
              (args.low_freq_factor > 0 && args.high_freq_factor >= args.low_freq_factor),
          "low_freq_factor must be positive, and high_freq_factor no less");
  for (int64_t pair = 0; pair < args.pairs; ++pair) {
    store_unaligned(args.inv_freq, pair, frequency_of(args, pair));
  }
  if (args.gain != nullptr) store_unaligned(args.gain, 0, gain_of(args));
}

}  // namespace
}  // namespace isobit

isobit_status isobit_rope_frequencies(const isobit_rope_frequencies_args* args) {
  return isobit::guarded(__func__, [&] { isobit::write_frequencies(args); });
}
