#include "checkpoint/linear_layers.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "checkpoint/model_types.h"
#include "checkpoint/skip_list.h"

namespace isobit::tools {
namespace {

// The work for a name grows with its square.
constexpr size_t kMaxNameBytes = 1024;

// Shell patterns for the end of a layer's name, from its start or from a dot.
class Patterns {
 public:
  explicit Patterns(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
      unmatched_.insert(pattern);
      if (pattern.find_first_of("*?[\\") == std::string::npos) {
        names_.insert(pattern);
      } else {
        wildcards_.emplace(pattern, "*." + pattern);
      }
    }
  }

  bool match(std::string_view layer) {
    const std::string dotted = concat(".", layer);
    bool matched = false;
    const auto note = [&](const std::string& pattern) {
      unmatched_.erase(pattern);
      matched = true;
    };
    // A script may name thousands of layers, so whole names are looked up.
    for (size_t dot = 0; dot != std::string::npos; dot = dotted.find('.', dot + 1)) {
      if (const auto found = names_.find(layer.substr(dot)); found != names_.end()) note(*found);
    }
    for (const auto& [pattern, whole] : wildcards_) {
      if (fnmatch(whole.c_str(), dotted.c_str(), 0) == 0) note(pattern);
    }
    return matched;
  }

  [[nodiscard]] const std::set<std::string>& unmatched() const { return unmatched_; }

 private:
  std::set<std::string, std::less<>> names_;
  std::map<std::string, std::string> wildcards_;
  std::set<std::string> unmatched_;
};

Patterns left_alone(std::vector<std::string> patterns) {
  patterns.insert(
      patterns.end(),
      {// Embeddings.
       "wte", "wpe", "shared", "transformer.w", "relative_attention_bias", "bias_values", "*_token",
       "*emb*.[0-9]", "*emb*.[0-9][0-9]", "*emb*.shard_*",
       // Heads.
       "head", "head.*", "*_head", "*_head.*", "predictions.*", "classifier.*", "qa_outputs",
       "decoder",
       // Routers, which transformers does not hold as linear layers.
       "gate", "gate.*", "router", "router.*", "shared_expert_gate",
       // transformers keeps these plain whatever the config says, or reads their weights itself.
       "DenseReluDense.wo", "qformer.*", "weights_proj", "compressor.*", "o_a_proj", "dt_proj"});
  return Patterns(patterns);
}

struct Matrix {
  std::string_view layer;
  const SourceTensor* weight;
};

std::vector<Matrix> matrices_of(const Checkpoint& checkpoint) {
  constexpr std::string_view kEnd = ".weight";
  std::vector<Matrix> matrices;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (!name.ends_with(kEnd) || tensor.shape.size() != 2) continue;
    tensor.require(name.size() <= kMaxNameBytes, "its name is over the limit of ", kMaxNameBytes,
                   " bytes");
    matrices.push_back({std::string_view(name).substr(0, name.size() - kEnd.size()), &tensor});
  }
  return matrices;
}

bool may_be_linear(const Checkpoint& checkpoint, const Matrix& matrix) {
  const size_t last = matrix.layer.rfind('.') + 1;
  const std::string own_name = lower_case(matrix.layer.substr(last));
  const isobit_dtype dtype = dtype_of(matrix.weight->type);
  return (dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16) &&
         matrix.weight->bytes > 0 && matrix.layer != "output" && !is_always_listed(matrix.layer) &&
         own_name.find("emb") == std::string::npos && own_name.find("norm") == std::string::npos &&
         // torch's MultiheadAttention reads its out_proj's weight itself.
         checkpoint.find(concat(matrix.layer.substr(0, last), "in_proj_weight")) == nullptr;
}

// An output head of any name stands outside the numbered layers, with one of these shapes.
std::set<Shape> embedding_shapes(const std::vector<Matrix>& matrices) {
  Patterns embeddings({"*emb*", "wte"});
  std::set<Shape> shapes;
  for (const auto& [layer, weight] : matrices) {
    if (weight->shape[0] > weight->shape[1] && embeddings.match(layer))
      shapes.insert(weight->shape);
  }
  return shapes;
}

}  // namespace

LinearLayers find_linear_layers(const Checkpoint& checkpoint,
                                const std::vector<std::string>& skip) {
  const LayerRules rules = checkpoint.config() ? layer_rules(*checkpoint.config()) : LayerRules();
  const std::vector<Matrix> matrices = matrices_of(checkpoint);
  const std::set<Shape> head_shapes = embedding_shapes(matrices);
  Patterns plain_anyway = left_alone(rules.plain);
  Patterns renamed(rules.renamed);
  Patterns skipped(skip);
  // transformers merges the weights of experts.0, experts.1 and so on as it loads them.
  Patterns experts({"experts.[0-9]*"});

  LinearLayers layers;
  std::vector<std::string_view> quantized;
  std::vector<std::string_view> plain;
  std::set<std::string_view> expert_lists;
  for (const Matrix& matrix : matrices) {
    const auto& [layer, weight] = matrix;
    const bool is_skipped = skipped.match(layer);
    if (experts.match(layer)) {
      expert_lists.insert(layer.substr(0, concat(".", layer).rfind(".experts.") + 7));
    } else if (!may_be_linear(checkpoint, matrix) || plain_anyway.match(layer) ||
               (tail_of(layer) == layer && head_shapes.contains(weight->shape))) {
      plain.push_back(layer);
    } else if (is_skipped) {
      weight->require(!renamed.match(layer),
                      "--skip cannot leave it out: transformers renames "
                      "this model's layers as it loads them, and would expect it quantized");
      plain.push_back(layer);
    } else {
      quantized.push_back(layer);
      layers.weights.push_back(weight);
    }
  }
  for (const std::string& pattern : skipped.unmatched()) {
    fail(ISOBIT_INVALID_ARGUMENT, "--skip '", pattern, "' matches no layer");
  }
  layers.skipped_modules = skip_list(plain, {expert_lists.begin(), expert_lists.end()}, quantized);
  layers.has_experts = !expert_lists.empty();
  return layers;
}

}  // namespace isobit::tools
