// The example's transformer against one in f64, which has no cache and no batch.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "conformance/report.h"
#include "conformance/scrutiny.h"
#include "conformance/suite.h"
#include "examples/seeded_model.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

using M = example::SeededModel;
using Vector = std::vector<double>;

double dot(const Vector& x, const auto* other) {
  return std::inner_product(x.begin(), x.end(), other, 0.0);
}

Vector product(const M::Values& matrices, const Vector& x, size_t outputs, size_t expert = 0) {
  Vector y(outputs);
  for (size_t n = 0; n < outputs; ++n) y[n] = dot(x, &matrices[(expert * outputs + n) * x.size()]);
  return y;
}

void add_to(Vector& x, const Vector& other, double factor = 1) {
  for (size_t i = 0; i < x.size(); ++i) x[i] += factor * other[i];
}

Vector normed(Vector x, const M::Values& weight) {
  const double size = std::sqrt(dot(x, x.data()) / static_cast<double>(x.size()) + M::kEps);
  for (size_t i = 0; i < x.size(); ++i) x[i] *= weight[i] / size;
  return x;
}

Vector softmax(Vector x) {
  for (double& value : x) value = std::exp(value);
  const double sum = std::reduce(x.begin(), x.end());
  for (double& value : x) value /= sum;
  return x;
}

Vector head_of(const Vector& qkv, int64_t head) {
  return {qkv.begin() + head * M::kHeadWidth, qkv.begin() + (head + 1) * M::kHeadWidth};
}

Vector turned(Vector x, int position) {
  constexpr int kPairs = M::kHeadWidth / 2;
  for (int i = 0; i < kPairs; ++i) {
    const double angle = position * std::pow(double{M::kTheta}, -i / double{kPairs});
    const double first = x[i];
    x[i] = first * std::cos(angle) - x[i + kPairs] * std::sin(angle);
    x[i + kPairs] = first * std::sin(angle) + x[i + kPairs] * std::cos(angle);
  }
  return x;
}

// For the last of `qkv`.
Vector attention(const M::Layer& layer, const std::vector<Vector>& qkv, int window) {
  const int count = static_cast<int>(qkv.size());
  const int first = window == 0 ? 0 : std::max(0, count - window);
  Vector heads;
  for (int head = 0; head < M::kHeads; ++head) {
    const Vector q = turned(normed(head_of(qkv.back(), head), layer.q_norm), count - 1);
    Vector scores;
    for (int t = first; t < count; ++t) {
      const Vector k = turned(normed(head_of(qkv[t], M::kHeads), layer.k_norm), t);
      scores.push_back(dot(q, k.data()) / std::sqrt(M::kHeadWidth));
    }
    const Vector shares = softmax(scores);
    Vector out(M::kHeadWidth);
    for (int t = first; t < count; ++t) {
      add_to(out, head_of(qkv[t], M::kHeads + 1), shares[t - first]);
    }
    heads.insert(heads.end(), out.begin(), out.end());
  }
  return product(layer.output, heads, M::kHidden);
}

Vector gated(const M::Layer& layer, const Vector& x, size_t expert) {
  const Vector both = product(layer.gate_up, x, size_t{2} * M::kInner, expert);
  Vector inner(M::kInner);
  for (int i = 0; i < M::kInner; ++i) {
    inner[i] = both[i] / (1 + std::exp(-both[i])) * both[i + M::kInner];
  }
  return product(layer.down, inner, M::kHidden, expert);
}

Vector feed_forward(const M::Layer& layer, const Vector& x, int experts) {
  if (experts == 0) return gated(layer, x, 0);
  const Vector scores = product(layer.router, x, experts);
  std::vector<size_t> order(experts);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t expert) { return scores[expert]; });
  const Vector shares = softmax({scores[order[0]], scores[order[1]]});
  Vector y(M::kHidden);
  for (const int j : {0, 1}) add_to(y, gated(layer, x, order[j]), shares[j]);
  return y;
}

// After each token.
std::vector<Vector> model_logits(const M& model, const std::vector<int32_t>& tokens) {
  std::vector<Vector> streams;
  for (const int64_t token : tokens) {
    const auto row = model.embedding.begin() + token * M::kHidden;
    streams.emplace_back(row, row + M::kHidden);
  }
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const M::Layer& layer = model.layers[i];
    std::vector<Vector> qkv;
    for (Vector& x : streams) {
      qkv.push_back(product(layer.qkv, normed(x, layer.attention_norm), M::kQkv));
      add_to(x, attention(layer, qkv, M::kWindows[i]));
      add_to(x, feed_forward(layer, normed(x, layer.mlp_norm), model.experts));
    }
  }
  for (Vector& x : streams) x = product(model.head, normed(x, model.final_norm), M::kVocabulary);
  return streams;
}

void expect_near_model(const M& model, const tools::Tensors& got, int sequence) {
  const auto sampled = got.at("tokens").as<int32_t>();
  const int length = M::kPromptLengths[sequence];
  const auto prompt = model.prompts.begin() + (sequence == 0 ? 0 : M::kPromptLengths[0]);
  std::vector<int32_t> tokens(prompt, prompt + length);
  for (int step = 0; step < M::kNewTokens; ++step) {
    tokens.push_back(sampled[step * M::kSequences + sequence]);
  }
  const std::vector<Vector> wanted = model_logits(model, tokens);
  for (int step = 0; step < M::kNewTokens; ++step) {
    const size_t draw = step * M::kSequences + sequence;
    const auto row = got.at("logits").as<float>().subspan(draw * M::kVocabulary, M::kVocabulary);
    const Vector& exact = wanted[length - 1 + step];
    Vector error(row.begin(), row.end());
    EXPECT_NEAR(got.at("logprobs").as<float>()[draw], std::log(softmax(error)[sampled[draw]]),
                1e-5);
    add_to(error, exact, -1);
    EXPECT_LT(std::sqrt(dot(error, error.data()) / dot(exact, exact.data())), 0.01) << step;
  }
}

TEST(Transformer, EachCaseIsNearAnF64Model) {
  for (const tools::Recipe& recipe : tools::select_cases("transformer")) {
    SCOPED_TRACE(recipe.name);
    const tools::Case given = recipe.make();
    const tools::Tensors got = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given);
    const M model(static_cast<int>(given.integer("experts")), given.integer("seed"));
    for (const int sequence : {0, 1}) expect_near_model(model, got, sequence);
  }
}

TEST(Transformer, AReportHasItsRevisionAndIsHeldToItsDigests) {
  std::ostringstream log;
  tools::Report report = tools::parse_report(tools::to_json(tools::run_conformance(
      Context({.backend = ISOBIT_BACKEND_CPU}), "transformer", tools::Guards::kOn, log)));
  const auto complaints = [&] {
    return std::ranges::count_if(tools::gaps_in_evidence(report), [](const std::string& gap) {
      return gap.find("transformer") != std::string::npos;
    });
  };
  EXPECT_EQ(log.str(), "");
  EXPECT_EQ(complaints(), 0);
  report.cases.at("transformer/dense").digest = std::string(64, '0');
  EXPECT_EQ(complaints(), 1);
}

TEST(Transformer, ACaseWithOneExpertIsRefused) {
  const tools::Case given{{{"op", "transformer"}, {"experts", "1"}, {"seed", "1"}}};
  EXPECT_THROW(tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given), Error);
}

class TransformerExample : public BackendTest {};
ISOBIT_TEST_ON(TransformerExample, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_GPU);

TEST_P(TransformerExample, PrintsTheConformanceCasesTokens) {
  const std::string backend(tools::backend_name(GetParam()));
  const Outcome got = Process({program("transformer"), backend, "cpu"}).wait();
  ASSERT_EQ(got.code, 0) << got.err;
  EXPECT_TRUE(contains(got.out, "has the same bits"));
  for (const tools::Recipe& recipe : tools::select_cases("transformer")) {
    const tools::Tensors wanted = tools::execute(context(), recipe.make());
    std::ostringstream last;
    last << std::fixed << std::setprecision(7) << wanted.at("tokens").as<int32_t>().back()
         << std::setw(11) << wanted.at("logprobs").as<float>().back() << '\n';
    EXPECT_TRUE(contains(got.out, last.str()));
  }
}

}  // namespace
}  // namespace isobit::test
