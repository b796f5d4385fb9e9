#include "checkpoint/linear_layers.h"

#include <fnmatch.h>

#include <algorithm>

namespace isobit::tools {
namespace {

// Always in the config, because a head may be missing from the checkpoint: tied to the embedding,
// or added for a new task.
constexpr const char* kHeads[] = {
    "lm_head",         "embed_out",           "proj_out",   "output_projection",
    "vocab_projector", "predictions.decoder", "classifier", "score"};

// Shell patterns for the end of a layer's name, from its start or from a dot.
constexpr const char* kLeftAlone[] = {
    // Embeddings.
    "wte", "wpe", "shared", "transformer.w", "relative_attention_bias", "bias_values",
    "*emb*.[0-9]", "*emb*.[0-9][0-9]",
    // Heads.
    "head", "head.*", "*_head", "*_head.*", "predictions.*", "classifier.*", "qa_outputs",
    "pred_layer.proj", "lm_loss", "decoder",
    // Routers, which transformers does not hold as linear layers.
    "gate", "gate.*", "router", "router.*", "shared_expert_gate",
    // transformers keeps these plain whatever the config says, or reads their weights itself.
    "DenseReluDense.wo", "qformer.*", "weights_proj", "compressor.*", "o_a_proj", "dt_proj"};

bool ends_like(const std::string& module, const std::string& pattern) {
  return fnmatch(("*." + pattern).c_str(), ("." + module).c_str(), 0) == 0;
}

bool is_linear(const Checkpoint& checkpoint, const std::string& module,
               const SourceTensor& weight) {
  const size_t last = module.rfind('.') + 1;
  const std::string own_name = lower_case(module.substr(last));
  const isobit_dtype dtype = dtype_of(weight.type);
  return (dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16) && weight.bytes > 0 &&
         module != "output" && own_name.find("emb") == std::string::npos &&
         own_name.find("norm") == std::string::npos &&
         std::ranges::none_of(kLeftAlone, [&](auto end) { return ends_like(module, end); }) &&
         // torch's MultiheadAttention reads its out_proj's weight itself.
         checkpoint.find(module.substr(0, last) + "in_proj_weight") == nullptr;
}

// transformers merges the weights of experts.0, experts.1 and so on as it loads them.
std::optional<std::string> experts_holding(const std::string& module) {
  if (!ends_like(module, "experts.[0-9]*")) return {};
  return module.substr(0, ("." + module).rfind(".experts.") + std::string_view("experts").size());
}

// Whether transformers 4 or 5 may take an entry of its list to cover this layer.
bool covers(const std::string& entry, const std::string& module) {
  return module.starts_with(entry) || (module + ".").find(entry + ".") != std::string::npos;
}

// What follows the last layer number, such as mlp.gate.
std::string tail_of(const std::string& module) {
  size_t tail = 0;
  for (size_t at = 0, dot = 0; (dot = module.find('.', at)) != std::string::npos; at = dot + 1) {
    if (module.find_first_not_of("0123456789", at) == dot) tail = dot + 1;
  }
  return tail < module.size() ? module.substr(tail) : module;
}

// An output head of any name stands outside the numbered layers, with the shape of the embedding.
bool mirrors_embedding(const Checkpoint& checkpoint, const std::string& module,
                       const Shape& shape) {
  if (tail_of(module) != module || shape[0] <= shape[1]) return false;
  return std::ranges::any_of(checkpoint.tensors(), [&](const auto& other) {
    return other.second.shape == shape &&
           (ends_like(other.first, "*emb*.weight") || ends_like(other.first, "wte.weight"));
  });
}

}  // namespace

LinearLayers find_linear_layers(const Checkpoint& checkpoint,
                                const std::vector<std::string>& skip) {
  LinearLayers layers{.skipped_modules = {std::begin(kHeads), std::end(kHeads)}};
  std::vector<std::string> chosen;
  std::vector<std::string> left;
  std::set<std::string> unmatched(skip.begin(), skip.end());
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const std::optional<std::string> module = without_suffix(name, ".weight");
    if (!module || tensor.shape.size() != 2) continue;
    bool skipped = false;
    for (const std::string& pattern : skip) {
      if (!ends_like(*module, pattern)) continue;
      skipped = true;
      unmatched.erase(pattern);
    }
    if (const auto experts = experts_holding(*module)) {
      layers.skipped_modules.insert(*experts);
      layers.has_experts = true;
    } else {
      const bool linear = is_linear(checkpoint, *module, tensor) &&
                          !mirrors_embedding(checkpoint, *module, tensor.shape);
      (linear && !skipped ? chosen : left).push_back(*module);
    }
  }
  for (const std::string& pattern : unmatched) {
    fail(ISOBIT_INVALID_ARGUMENT, "--skip '", pattern, "' matches no layer");
  }

  // transformers may rename the start of a name, so the tail is listed where it is unambiguous.
  for (const std::string& module : left) {
    const std::string tail = tail_of(module);
    const bool ambiguous =
        std::ranges::any_of(chosen, [&](const auto& other) { return covers(tail, other); });
    layers.skipped_modules.insert(ambiguous ? module : tail);
  }
  for (const std::string& module : chosen) {
    if (std::ranges::none_of(layers.skipped_modules,
                             [&](const auto& entry) { return covers(entry, module); })) {
      layers.weights.push_back(checkpoint.find(module + ".weight"));
    }
  }
  return layers;
}

}  // namespace isobit::tools
