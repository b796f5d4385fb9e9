#include "ops/matmul/model.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "support/float_model.h"
#include "support/four_bit_model.h"

namespace isobit::test {
namespace {

using tools::Case;

struct RoundedRow {
  std::vector<int64_t> whole;  // By column.
  std::vector<double> scale;   // By chunk.
};

RoundedRow round_row(const ModelWeight& weight, std::span<const double> x) {
  RoundedRow row;
  for (int64_t first = 0; first < weight.inputs; first += weight.chunk) {
    const auto inputs = std::span(weight.order).subspan(first, weight.chunk);
    const bool finite = std::ranges::all_of(inputs, [&](int64_t k) { return std::isfinite(x[k]); });
    double peak = 0;
    for (const int64_t k : inputs) peak = std::max(peak, finite ? std::abs(x[k]) : 0);
    int e = -104;
    while (peak >= std::ldexp(127.0 / 128, e)) ++e;
    for (const int64_t k : inputs) {
      row.whole.push_back(finite ? std::llrint(std::ldexp(x[k], 23 - e)) : 0);
    }
    row.scale.push_back(finite ? round_f32(std::ldexp(weight.unit, e - 22)) : NAN);
  }
  return row;
}

// From -128 to 127, and a multiple of 256 away from the value.
int64_t low_byte(int64_t value) { return (value % 256 + 384) % 256 - 128; }

double segment_sum(const ModelWeight& weight, const RoundedRow& row, int64_t n, int64_t segment) {
  const int64_t chunks = weight.inputs / weight.chunk;
  float sum = 0;
  for (int64_t c = segment * chunks / 8; c < (segment + 1) * chunks / 8; ++c) {
    int64_t exact = 0;
    for (int64_t column = c * weight.chunk; column < (c + 1) * weight.chunk; ++column) {
      const int64_t w = weight.whole[n * weight.inputs + weight.order[column]];
      exact += w * row.whole[column] - low_byte(w) * low_byte(row.whole[column]);
    }
    const double whole = round_f32(std::floor(static_cast<double>(exact) / 65536 + 0.5));
    const double scale = weight.kept_scale[n * weight.inputs + weight.order[c * weight.chunk]];
    sum = std::fma(static_cast<float>(round_f32(whole * row.scale[c])), static_cast<float>(scale),
                   sum);
  }
  return sum;
}

using Term = std::function<double(int64_t)>;

double tree(const Term& term, int64_t first, int64_t count) {  // NOLINT(misc-no-recursion)
  if (count == 1) return term(first);
  return round_f32(tree(term, first, count / 2) + tree(term, first + count / 2, count / 2));
}

// sum_of(row, expert, n) is the sum before the bias.
tools::Tensors finish(const Case& given, int64_t rows, int64_t outputs, std::string type,
                      const std::function<double(int64_t, int64_t, int64_t)>& sum_of) {
  if (given.has_attribute("dtype")) type = tools::type_name(given.float_type("dtype"));
  const int64_t stride = given.has_tensor("y") ? given.tensor("y").shape[1] : outputs;
  std::vector<double> y =
      given.has_tensor("y") ? values_of(given.tensor("y")) : std::vector<double>(rows * outputs);
  const std::vector<double> bias =
      given.has_tensor("bias") ? values_of(given.tensor("bias")) : std::vector<double>();
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t expert =
        given.has_tensor("expert_ids") ? given.tensor("expert_ids").as<int32_t>()[row] : 0;
    for (int64_t n = 0; n < outputs; ++n) {
      double& value = y[row * stride + n];
      if (expert < 0 || expert >= given.integer("experts", 1)) {
        value = expert < 0 ? 0 : NAN;
        continue;
      }
      value = sum_of(row, expert, n);
      if (!bias.empty()) value = round_f32(value + bias[expert * outputs + n]);
    }
  }
  return {{"y", tensor_of(type, {rows, stride}, y)}};
}

}  // namespace

tools::Tensors matmul_model(const Case& given) {
  const ModelWeight weight = read_model_weight(given);
  const tools::Tensor& x = given.tensor("x");
  const std::vector<double> values = values_of(x);
  std::vector<RoundedRow> rows;
  rows.reserve(x.shape[0]);
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    rows.push_back(round_row(weight, std::span(values).subspan(row * x.shape[1])));
  }
  const int64_t first = given.integer("output_begin", 0);
  const int64_t each = weight.outputs / given.integer("experts", 1);
  const int64_t outputs = given.integer("output_end", each) - first;
  const int64_t top_k = given.integer("top_k", 1);
  const int64_t segments = 8 / given.integer("shards", 1);
  const int64_t first_segment = given.integer("shard", 0) * segments;
  return finish(given, x.shape[0] * top_k, outputs, segments < 8 ? "F32" : x.type,
                [&](int64_t row, int64_t expert, int64_t n) {
                  const auto term = [&](int64_t segment) {
                    return segment_sum(weight, rows[row / top_k], expert * each + first + n,
                                       segment);
                  };
                  return tree(term, first_segment, segments);
                });
}

tools::Tensors combine_model(const Case& given) {
  const tools::Shape& shape = given.tensor("partials").shape;
  const std::vector<double> partials = values_of(given.tensor("partials"));
  return finish(given, shape[1], shape[2], "F32", [&](int64_t row, int64_t /*expert*/, int64_t n) {
    return tree([&](int64_t s) { return partials[(s * shape[1] + row) * shape[2] + n]; }, 0,
                shape[0]);
  });
}

std::vector<double> exact_weight(const Case& given) {
  ModelWeight weight = read_model_weight(given);
  for (size_t i = 0; i < weight.entry.size(); ++i) weight.entry[i] *= weight.kept_scale[i];
  return weight.entry;
}

}  // namespace isobit::test
