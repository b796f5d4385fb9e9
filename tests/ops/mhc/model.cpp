#include "ops/mhc/model.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "ops/mhc/grid_model.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using tools::Case;
using Outputs = std::map<std::string, std::vector<double>>;

double exp_of(double x) { return std::exp(x); }

float exp_of(float x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -104.F, 89.F);
  const double k = std::nearbyint(double{x} * static_cast<float>(1 / std::log(2.0)));
  const auto high = static_cast<float>(std::log(2.0));
  const auto low = static_cast<float>(std::log(2.0) - high);
  const float r = std::fma(static_cast<float>(-k), low, std::fma(static_cast<float>(-k), high, x));
  float series = 0;
  for (const double factorial : {5040, 720, 120, 24, 6, 2, 1, 1}) {
    series = std::fma(series, r, static_cast<float>(1 / factorial));
  }
  return static_cast<float>(round_f32(std::ldexp(double{series}, static_cast<int>(k))));
}

template <class Real>
class Model {
  using Row = std::vector<Real>;

 public:
  explicit Model(const Case& given) : given_(given) {
    for (const auto& [name, tensor] : given.tensors) {
      const std::vector<double> values = values_of(tensor);
      inputs_[name].assign(values.begin(), values.end());
    }
    if (given.has_attribute("projection") && given.text("projection") == "grid") {
      grid_.emplace(given.tensor("fn"), n_);
    }
  }

  Outputs run() {
    const std::string& op = given_.text("op");
    for (int64_t token = 0; token < shape_[0]; ++token) {
      std::vector<Row> streams(n_);
      for (int64_t i = 0; i < n_; ++i) streams[i] = row("residual", token * n_ + i, pitch_);
      if (op.starts_with("mhc_post")) streams = post(token, streams);
      if (op != "mhc_post") pre(token, streams, op == "mhc_head");
    }
    return outputs_;
  }

 private:
  Row row(const std::string& name, int64_t index, int64_t width) {
    const auto first = inputs_.at(name).begin() + index * width;
    return {first, first + width};
  }

  void emit(const std::string& name, const Row& values) {
    outputs_[name].insert(outputs_[name].end(), values.begin(), values.end());
  }

  Real rounded(Real value) const {
    const std::string& type = given_.tensor("residual").type;
    return static_cast<Real>(decode(type, encode(type, value)));
  }

  static Real pairs(std::span<const Real> values) {
    const size_t half = values.size() / 2;
    return half == 0 ? values[0] : pairs(values.first(half)) + pairs(values.last(half));
  }

  // `slices` holds each slice's chains.
  static Real total(const std::vector<Row>& slices) {
    Row bins(16);
    for (size_t s = 0; s < slices.size(); ++s) bins[s % 16] += pairs(slices[s]);
    return pairs(bins);
  }

  // weight(i, h) multiplies column h of stream i.
  template <class Weight>
  Real project(const std::vector<Row>& streams, const Weight& weight) const {
    std::vector<Row> slices((hidden_ + 255) / 256, Row(16));
    for (int64_t run = 0; run < hidden_; run += 4) {
      Real& chain = slices[run / 256][run / 4 % 16];
      for (int64_t i = 0; i < n_; ++i) {
        for (int64_t h = run; h < std::min(run + 4, hidden_); ++h) {
          chain = std::fma(weight(i, h), streams[i][h], chain);
        }
      }
    }
    return total(slices);
  }

  // With a row of fn, or for row −1 with the streams themselves.
  Real dot(const std::vector<Row>& streams, int64_t k) const {
    if constexpr (std::is_same_v<Real, float>) {
      if (grid_) return total(k < 0 ? grid_->squares(streams) : grid_->terms(streams, k));
    }
    const Row& fn = inputs_.at("fn");
    return project(streams, [&](int64_t i, int64_t h) {
      return k < 0 ? streams[i][h] : fn[(k * n_ + i) * hidden_ + h];
    });
  }

  std::vector<Row> post(int64_t token, const std::vector<Row>& streams) {
    const Row x = row("x", token, pitch_);
    const Row gates = row("post", token, n_);
    const Row comb = row("comb", token, n_ * n_);
    std::vector<Row> out = streams;  // In place, the padding stays as it was.
    for (int64_t j = 0; j < n_; ++j) {
      for (int64_t h = 0; h < hidden_; ++h) {
        Real sum = gates[j] * x[h];
        for (int64_t i = 0; i < n_; ++i) sum = std::fma(comb[i * n_ + j], streams[i][h], sum);
        out[j][h] = rounded(sum);
      }
      if (!given_.has_attribute("in_place")) out[j].resize(hidden_);
      emit("out", out[j]);
    }
    return out;
  }

  Row sinkhorn(Row c) const {
    const Real eps = given_.real("hc_eps");
    const auto divide = [&](bool by_row, Real extra) {
      Row sums(n_);
      for (int64_t e = 0; e < n_ * n_; ++e) sums[by_row ? e / n_ : e % n_] += c[e];
      for (int64_t e = 0; e < n_ * n_; ++e) c[e] /= sums[by_row ? e / n_ : e % n_] + extra;
    };
    for (auto line = c.begin(); line != c.end(); line += n_) {
      const Real largest = *std::max_element(line, line + n_);
      std::for_each(line, line + n_, [&](Real& value) { value = exp_of(value - largest); });
    }
    divide(true, 0);
    for (Real& value : c) value += eps;
    for (int64_t k = 1; k < 2 * given_.integer("sinkhorn_iters"); ++k) divide(k % 2 == 0, eps);
    return c;
  }

  void normalise(Row& values) {
    std::vector<Row> slices((hidden_ + 255) / 256, Row(32));
    for (int64_t h = 0; h < hidden_; ++h) {
      values[h] = rounded(values[h]);
      Real& chain = slices[h / 256][h / 8 % 32];
      chain = std::fma(values[h], values[h], chain);
    }
    const Real rstd =
        1 / std::sqrt(total(slices) / static_cast<Real>(hidden_) + given_.real("norm_eps"));
    const Row& weights = inputs_.at("norm_weight");
    for (int64_t h = 0; h < hidden_; ++h) values[h] = values[h] * rstd * weights[h];
  }

  void pre(int64_t token, const std::vector<Row>& streams, bool is_head) {
    const Real squares = dot(streams, -1);
    const Real rms = std::sqrt(squares / static_cast<Real>(n_ * hidden_) + given_.real("rms_eps"));
    Row mixes;
    Row gates;
    Row post_gates;
    Row comb;
    for (int64_t k = 0; k < given_.tensor("fn").shape[0]; ++k) {
      mixes.push_back(dot(streams, k) / rms);
      const int64_t part = std::min<int64_t>(k / n_, 2);
      const Real logit = std::fma(mixes[k], inputs_.at("scale")[part], inputs_.at("base")[k]);
      const Real sigmoid = 1 / (1 + exp_of(-logit));
      if (part == 0) gates.push_back(sigmoid + given_.real("hc_eps"));
      if (part == 1) post_gates.push_back(given_.real("post_mult") * sigmoid);
      if (part == 2) comb.push_back(logit);
    }
    if (!is_head) {
      emit("mixes", mixes);
      emit("pre", gates);
      emit("post", post_gates);
      emit("comb", sinkhorn(comb));
    }
    if (given_.has_tensor("pre_in")) gates = row("pre_in", token, n_);
    Row collapsed(hidden_);
    for (int64_t h = 0; h < hidden_; ++h) {
      collapsed[h] = gates[0] * streams[0][h];
      for (int64_t i = 1; i < n_; ++i)
        collapsed[h] = std::fma(gates[i], streams[i][h], collapsed[h]);
    }
    if (given_.has_tensor("norm_weight")) normalise(collapsed);
    emit("layer_input", collapsed);
  }

  const Case& given_;
  tools::Shape shape_ = given_.tensor("residual").shape;
  int64_t n_ = shape_[1];
  int64_t pitch_ = shape_[2];
  int64_t hidden_ = given_.integer("hidden", pitch_);
  std::map<std::string, Row> inputs_;
  std::optional<MhcGridModel> grid_;
  Outputs outputs_;
};

}  // namespace

tools::Tensors mhc_model(const Case& given) {
  Outputs values = Model<float>(given).run();
  const std::string& op = given.text("op");
  const tools::Tensor& residual = given.tensor("residual");
  const int64_t tokens = residual.shape[0];
  const int64_t n = residual.shape[1];
  const int64_t hidden = given.integer("hidden", residual.shape[2]);
  tools::Tensors outputs;
  const auto add = [&](const std::string& name, const std::string& type,
                       const tools::Shape& shape) {
    outputs[name] = tensor_of(type, shape, values[name]);
  };
  if (op.starts_with("mhc_post")) {
    add("out", residual.type,
        given.has_attribute("in_place") ? residual.shape : tools::Shape{tokens, n, hidden});
  }
  if (op != "mhc_post") add("layer_input", residual.type, {tokens, hidden});
  if (op.ends_with("_pre")) {
    add("pre", "F32", {tokens, n});
    add("post", "F32", {tokens, n});
    add("comb", "F32", {tokens, n, n});
    if (given.has_attribute("write_mixes")) add("mixes", "F32", {tokens, n * (2 + n)});
  }
  if (given.has_attribute("rounded")) {
    outputs.merge(on_cpu({{{"op", "linear_round"}, {"precision", given.text("rounded")}},
                          {{"x", outputs.at("layer_input")}}}));
  }
  return outputs;
}

Outputs mhc_model_in_f64(const Case& given) { return Model<double>(given).run(); }

}  // namespace isobit::test
