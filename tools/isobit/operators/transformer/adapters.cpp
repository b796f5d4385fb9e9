// The example's transformer as conformance cases: a whole forward pass, and sampling from it.
#include "base/error.h"
#include "examples/transformer.h"
#include "harness/adapter.h"

namespace isobit::tools {
namespace {

using example::SeededModel;

// It rises with the numerics revision of any operator that the model calls.
constexpr int kRevision = 1;
constexpr int kMostExperts = 64;

Invoke bind_transformer(Frame& frame) {
  const int64_t experts = frame.given().integer("experts");
  require(experts == 0 || (experts >= SeededModel::kExpertsPerToken && experts <= kMostExperts),
          "attribute 'experts' is ", experts, "; it must be 0, or from ",
          SeededModel::kExpertsPerToken, " to ", kMostExperts);
  const SeededModel model(static_cast<int>(experts), frame.given().integer("seed"));
  const auto upload = [&frame](const void* host, int64_t bytes) {
    void* copy = frame.storage("a constant", bytes);
    frame.machine().copy(copy, host, bytes);
    return copy;
  };
  const example::Transformer transformer(
      frame.context(), model,
      {upload, [&frame](int64_t bytes) { return frame.storage("a packed weight", bytes); },
       [&frame](int64_t bytes) { return frame.workspace(bytes); }});
  const Shape draws{SeededModel::kNewTokens, SeededModel::kSequences};
  const example::Generated out{
      frame.output<int32_t>("tokens", "I32", draws), frame.output<float>("logprobs", "F32", draws),
      frame.output<float>("logits", "F32", {draws[0], draws[1], SeededModel::kVocabulary})};
  return [=](const Context& context, isobit_stream stream) {
    transformer.generate(context, stream, out);
  };
}

std::vector<Recipe> transformer_cases() {
  const auto with = [](const char* experts) {
    return [=](Generator&) { return Case{{{"experts", experts}, {"seed", "1"}}}; };
  };
  return {{"transformer/dense", with("0")}, {"transformer/experts", with("4")}};
}

}  // namespace

void add_transformer_adapters(std::vector<Adapter>& list) {
  static const std::vector<Digest> digests{
#include "operators/transformer/digests.inc"
  };
  list.push_back({"transformer", bind_transformer, transformer_cases, digests,
                  [] { return std::vector<Workload>{}; }, kRevision});
}

}  // namespace isobit::tools
