#include "ops/routing/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;

// The indices of the `count` largest values.
std::vector<int32_t> best_of(std::span<const double> values, int64_t count) {
  std::vector<int32_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t i) { return std::pair(-values[i], i); });
  order.resize(count);
  return order;
}

void divide_by_sum(std::span<double> values) {
  const double sum = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= sum;
}

void keep_best_groups(const Case& given, std::span<double> merits) {
  const int64_t groups = given.integer("groups", 1);
  const int64_t size = std::ssize(merits) / groups;
  std::vector<double> worths(groups);
  for (int64_t group = 0; group < groups; ++group) {
    const auto own = merits.subspan(group * size, size);
    for (const int32_t i : best_of(own, given.has_tensor("bias") && size > 1 ? 2 : 1)) {
      worths[group] += own[i];
    }
  }
  const std::vector<int32_t> kept = best_of(worths, given.integer("top_groups", groups));
  for (size_t e = 0; e < merits.size(); ++e) {
    if (std::ranges::count(kept, e / size) == 0) merits[e] = -INFINITY;
  }
}

}  // namespace

Routed route_model(const Case& given) {
  const std::vector<double> logits = values_of(given.tensor("logits"));
  const int64_t pitch = given.tensor("logits").shape[1];
  const bool is_softmax = given.text("score") == "softmax";
  Routed routed;
  for (auto row = logits.begin(); row != logits.end(); row += pitch) {
    std::vector<double> scores(row, row + given.integer("experts", pitch));
    for (double& score : scores) score = is_softmax ? std::exp(score) : 1 / (1 + std::exp(-score));
    if (is_softmax) divide_by_sum(scores);
    std::vector<double> merits = scores;
    if (given.has_tensor("bias")) {
      std::ranges::transform(scores, given.tensor("bias").as<float>(), merits.begin(), std::plus());
    }
    keep_best_groups(given, merits);
    std::vector<double> weights;
    for (const int32_t id : best_of(merits, given.integer("top_k"))) {
      routed.ids.push_back(id);
      weights.push_back(scores[id]);
    }
    if (given.integer("normalize") != 0) divide_by_sum(weights);
    for (const double weight : weights) routed.weights.push_back(weight * given.real("scale", 1));
  }
  return routed;
}

tools::Tensors expert_sum_model(const Case& given) {
  const tools::Tensor& x = given.tensor("x");
  const std::vector<double> values = values_of(x);
  const auto weights = given.tensor("weights").as<float>();
  const int64_t tokens = given.tensor("weights").shape[0];
  const int64_t top_k = given.tensor("weights").shape[1];
  const int64_t hidden = given.integer("hidden", x.shape[1]);
  std::vector<double> sums(tokens * hidden);
  for (int64_t row = 0; row < tokens * top_k; ++row) {
    for (int64_t column = 0; column < hidden; ++column) {
      double& sum = sums[row / top_k * hidden + column];
      sum = std::fma(weights[row], static_cast<float>(values[row * x.shape[1] + column]),
                     static_cast<float>(sum));
    }
  }
  const std::string type =
      given.has_attribute("dtype") ? tools::type_name(given.float_type("dtype")) : x.type;
  return {{"y", tensor_of(type, {tokens, hidden}, sums)}};
}

}  // namespace isobit::test
