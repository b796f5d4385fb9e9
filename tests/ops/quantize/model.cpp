#include "ops/quantize/model.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "operators/quantize/adapters.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Tensor;
using Values = std::vector<double>;

struct Table {
  Values entries;
  bool is_fp4 = false;  // Then the entries are magnitudes, and 8 is added for a negative value.
};

Table table_of(const tools::Case& given) {
  if (given.has_tensor("table")) return {values_of(given.tensor("table"))};
  const bool fp4 = given.text("table") == "fp4";
  const std::vector<uint32_t> bits =
      fp4 ? std::vector<uint32_t>{0x00000000, 0x3baaaaab, 0x3f2aaaab, 0x3f800000,
                                  0x3eaaaaab, 0x3f000000, 0x3e2aaaab, 0x3e800000}
          : std::vector<uint32_t>{0xbf800000, 0xbf3239b1, 0xbf066b30, 0xbeca32a0,
                                  0xbe91a24d, 0xbe3d353f, 0xbdba7871, 0x00000000,
                                  0x3da2faff, 0x3e24cae3, 0x3e7c04dd, 0x3ead033a,
                                  0x3ee1a4b8, 0x3f1007ab, 0x3f3913b3, 0x3f800000};
  return {values_of(Tensor::of("F32", {std::ssize(bits)}, bits)), fp4};
}

// The sign of 2 value - low - high. With the smallest term last, a double gets that right.
bool nearer_to_high(double value, double low, double high) {
  const double twice = 2 * value;
  if (std::abs(twice) <= std::min(std::abs(low), std::abs(high))) return twice > low + high;
  return std::abs(low) < std::abs(high) ? twice - high > low : twice - low > high;
}

uint8_t nearest(const Table& table, double value) {
  const int sign = table.is_fp4 && value < 0 ? 8 : 0;
  if (table.is_fp4) value = std::abs(value);
  int best = -1;
  for (int code = 0; code < std::ssize(table.entries); ++code) {
    const double entry = table.entries[code];
    if (!std::isfinite(entry)) continue;
    const double held = best < 0 ? entry : table.entries[best];
    if (best < 0 || (entry > held && nearer_to_high(value, held, entry)) ||
        (entry < held && !nearer_to_high(value, entry, held))) {
      best = code;
    }
  }
  return sign + std::max(best, 0);
}

struct Quantized {
  Tensor codes;
  Values absmax;
};

Quantized quantize(const Values& x, const Table& table, int64_t block_size) {
  std::vector<uint8_t> codes;
  Values absmax;
  for (int64_t first = 0; first < std::ssize(x); first += block_size) {
    const std::span block(&x[first], std::min(block_size, std::ssize(x) - first));
    double largest = 0;
    for (const double element : block) {
      if (std::isnan(element) || std::abs(element) > largest) largest = std::abs(element);
    }
    absmax.push_back(largest);
    const double reciprocal = largest == 0 ? INFINITY : round_f32(1 / largest);
    const bool usable = std::isfinite(largest) && std::isfinite(reciprocal);
    for (const double element : block) {
      codes.push_back(nearest(table, usable ? round_f32(element * reciprocal) : 0));
    }
  }
  if (table.entries.size() < 256) {
    if (codes.size() % 2 == 1) codes.push_back(nearest(table, 0));
    for (size_t i = 0; i < codes.size(); i += 2) codes[i / 2] = 16 * codes[i] + codes[i + 1];
    codes.resize(codes.size() / 2);
  }
  return {Tensor::of("U8", {std::ssize(codes)}, codes), absmax};
}

double offset_of(Values level) {
  const double count = round_f32(static_cast<double>(level.size()));
  while (level.size() > 1) {
    if (level.size() % 2 == 1) level.push_back(0);
    for (size_t i = 0; i < level.size(); i += 2) level[i / 2] = round_f32(level[i] + level[i + 1]);
    level.resize(level.size() / 2);
  }
  const double mean = round_f32(level[0] / count);
  return std::isfinite(mean) && mean > 0 ? mean : 0;
}

Tensor floats(const Values& values) { return tensor_of("F32", {std::ssize(values)}, values); }

}  // namespace

double offset_model(const Tensor& absmax) { return offset_of(values_of(absmax)); }

tools::Tensors quantize_model(const tools::Case& given) {
  tools::Tensors outputs;
  Values absmax;
  if (given.has_tensor("x")) {
    const Quantized plain =
        quantize(values_of(given.tensor("x")), table_of(given), given.integer("block_size"));
    absmax = plain.absmax;
    outputs = {{"codes", plain.codes}, {"absmax", floats(absmax)}};
  } else {
    absmax = values_of(given.tensor("absmax"));
  }
  if (!given.has_attribute("nested_blocksize")) return outputs;

  const double offset = offset_of(absmax);
  for (double& scale : absmax) scale = round_f32(scale - offset);
  const Tensor table =
      given.has_tensor("nested_table") ? given.tensor("nested_table") : tools::dynamic_table();
  const Quantized nested = quantize(absmax, {values_of(table)}, given.integer("nested_blocksize"));
  outputs["absmax_code"] = nested.codes;
  outputs["nested_absmax"] = floats(nested.absmax);
  outputs["nested_offset"] = floats({offset});
  return outputs;
}

}  // namespace isobit::test
