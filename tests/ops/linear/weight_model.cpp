// Reads a case's weight by the definitions of its formats.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/linear/model.h"
#include "support/float_model.h"
#include "support/four_bit_model.h"
#include "support/ggml_model.h"

namespace isobit::test {
namespace {

using tools::Case;

double e4m3(int code) {
  const int exponent = code / 8 % 16;
  const double size = code % 128 == 127 ? NAN
                      : exponent == 0   ? std::ldexp(code % 8, -9)
                                        : std::ldexp(8 + code % 8, exponent - 10);
  return code < 128 ? size : -size;
}

double nibble(const tools::Tensor& words, int64_t row, int64_t word, int64_t field) {
  return words.as<uint32_t>()[row * words.shape[1] + word] >> (4 * field) & 15;
}

const tools::Tensor* find(const Case& given, const std::string& name) {
  return given.has_tensor(name) ? &given.tensor(name) : nullptr;
}

double code_value(const tools::Tensor& codes, const tools::Tensor* zeros, int64_t n, int64_t k,
                  int64_t group) {
  if (codes.type != "I32") {
    const uint8_t code = codes.bytes[n * codes.shape[1] + k];
    return codes.type == "I8" ? static_cast<int8_t>(code) : e4m3(code);
  }
  return nibble(codes, n, k / 8, k % 8) -
         (zeros != nullptr ? nibble(*zeros, n / 8, group, n % 8) : 8);
}

void read_scaled(const Case& given, LinearWeight& weight) {
  const tools::Tensor& codes =
      given.tensor(given.has_tensor("weight") ? "weight" : "weight_packed");
  const std::vector<double> scales = values_of(given.tensor("weight_scale"));
  const int64_t across = given.tensor("weight_scale").shape[1];
  const int64_t rows = given.integer("scale_rows");
  const int64_t block = given.integer("scale_columns");
  const tools::Tensor* zeros = find(given, "weight_zero_point");
  const tools::Tensor* groups = find(given, "weight_g_idx");
  const auto group_of = [&](int64_t k) -> int64_t {
    return groups != nullptr ? groups->as<int32_t>()[k] : k / block;
  };
  std::ranges::sort(weight.order, {}, [&](int64_t k) { return std::pair(group_of(k), k); });
  weight.outputs = codes.shape[0];
  for (int64_t n = 0; n < weight.outputs; ++n) {
    for (int64_t k = 0; k < weight.inputs; ++k) {
      weight.value.push_back(code_value(codes, zeros, n, k, group_of(k)));
      weight.scale.push_back(scales[n / rows * across + group_of(k)]);
    }
  }
  if (across > 1 && block % 32 != 0) return;
  weight.kind = codes.type == "F8_E4M3" ? LinearWeight::kE4m3 : LinearWeight::kIntegers;
  if (codes.type == "I32" && zeros == nullptr && across > 1 && block % 64 != 0) {
    weight.kind = LinearWeight::kTable;
    weight.table.resize(16);
    std::iota(weight.table.begin(), weight.table.end(), -8);
  }
}

}  // namespace

LinearWeight read_linear_weight(const Case& given) {
  LinearWeight weight{.inputs = given.integer("inputs")};
  weight.order.resize(weight.inputs);
  std::iota(weight.order.begin(), weight.order.end(), 0);
  if (given.has_tensor("weight_scale")) {
    read_scaled(given, weight);
  } else if (given.has_tensor("weight")) {
    weight.outputs = given.tensor("weight").shape[0];
    weight.value = values_of(given.tensor("weight"));
    weight.scale.assign(weight.value.size(), 1);
  } else if (const auto values = read_ggml_integers(given); values.has_value()) {
    weight.outputs = given.tensor("blocks").shape[0];
    weight.kind =
        values->front().offset.has_value() ? LinearWeight::kOffsets : LinearWeight::kIntegers;
    weight.run = given.text("type") == "q6_k" ? 16 : 32;
    for (const GgmlValue& each : *values) {
      weight.value.push_back(each.entry);
      weight.scale.push_back(each.scale);
      weight.offset.push_back(each.offset.value_or(0));
    }
  } else {
    const ModelWeight read = read_model_weight(given);
    weight = {read.table.empty() ? LinearWeight::kIntegers : LinearWeight::kTable,
              read.outputs,
              read.inputs,
              read.table,
              read.order,
              read.entry,
              read.scale};
  }
  return weight;
}

double worst_row_error(const Case& given, const tools::Tensor& y) {
  const LinearWeight weight = read_linear_weight(given);
  const std::vector<double> x = values_of(given.tensor("x"));
  const std::vector<double> got = values_of(y);
  double worst = 0;
  for (int64_t m = 0; m < y.shape[0]; ++m) {
    double error = 0;
    double size = 0;
    for (int64_t n = 0; n < weight.outputs; ++n) {
      double exact = 0;
      for (int64_t k = 0, i = n * weight.inputs; k < weight.inputs; ++k, ++i) {
        exact += x[m * weight.inputs + k] * weight.value[i] * weight.scale[i];
        if (!weight.offset.empty()) exact += x[m * weight.inputs + k] * weight.offset[i];
      }
      error += std::pow(got[m * weight.outputs + n] - exact, 2);
      size += exact * exact;
    }
    if (!std::isfinite(error / size)) return INFINITY;
    worst = std::max(worst, std::sqrt(error / size));
  }
  return worst;
}

}  // namespace isobit::test
