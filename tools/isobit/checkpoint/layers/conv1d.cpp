// Nothing in a checkpoint says which layers are Conv1D, so this goes by the model's type.
#include <algorithm>

#include "checkpoint/layers/steps.h"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

constexpr std::string_view kNames =
    "*.c_attn.weight *.q_attn.weight *.kv_attn.weight *.c_proj.weight *.c_fc.weight *.c_fc2.weight";
constexpr std::string_view kConv1dModels =
    "gpt2 gpt-sw3 openai-gpt imagegpt decision_transformer clvp jais btlm";
// These have linear layers under the same names.
constexpr std::string_view kLinearModels =
    "gpt_bigcode gpt_neo starcoder2 qwen monkey exaone codeshell kclgpt";

std::string model_type(const Json* section) {
  return section == nullptr ? "" : text_setting(*section, {"model_type"});
}

bool has_model(const Json& section, std::string_view types) {
  return is_listed(model_type(&section), types) ||
         std::any_of(section.begin(), section.end(),
                     [&](const Json& part) { return part.is_object() && has_model(part, types); });
}

// CLIP's and many other models' MLPs have a linear c_fc and c_proj, but not within GPT-2's blocks.
bool has_gpt2_name(const Json* config, const std::string& name) {
  return is_listed(name, "*_attn.weight *.c_fc2.weight *.attn.c_proj.weight") ||
         (config != nullptr && find_setting(*config, {"n_embd"}) != nullptr &&
          is_listed(name, "h.* *.h.*"));
}

// Where a weight is not square, its bias shows which of its two extents counts the outputs.
bool has_outputs_along(const Checkpoint& checkpoint, const Conversion& layer, int axis) {
  const SourceTensor* bias = checkpoint.find(*without_suffix(layer.name, "weight") + "bias");
  return bias != nullptr && layer.shape[0] != layer.shape[1] &&
         bias->shape == Shape{layer.shape[axis]};
}

void transpose(Conversion& layer) {
  layer.write = [write = std::move(layer.write), shape = layer.shape](Stage& stage,
                                                                      isobit_dtype dtype) {
    stage.emit_transposed(shape, numerics::float_bytes(dtype), [&] { write(stage, dtype); });
  };
  std::swap(layer.shape[0], layer.shape[1]);
  layer.rearranged = true;
  layer.transposed = true;
}

}  // namespace

bool is_conv1d(const Checkpoint& checkpoint, const std::string& name) {
  if (!checkpoint.config() || !is_listed(name, kNames)) return false;
  // An encoder-decoder model has a section for each of its parts.
  const Json* part = find_setting(*checkpoint.config(), {name.substr(0, name.find('.'))});
  return is_listed(model_type(&*checkpoint.config()), kConv1dModels) ||
         is_listed(model_type(part), kConv1dModels);
}

void restore_conv1d(const Settings& settings, Conversions& layers) {
  const Checkpoint& checkpoint = settings.checkpoint;
  std::vector<Conversion*> candidates;
  bool some_as_they_were = false;
  bool some_transposed = false;
  for (Conversion& layer : layers) {
    if (layer.shape.size() != 2 || !is_listed(layer.name, kNames)) continue;
    const bool as_it_was = has_outputs_along(checkpoint, layer, 1);
    some_as_they_were = some_as_they_were || as_it_was;
    some_transposed = some_transposed || has_outputs_along(checkpoint, layer, 0);
    if (!as_it_was) candidates.push_back(&layer);
  }
  if (some_as_they_were && !some_transposed) return;  // Then neither were the square ones.
  const Json* config = checkpoint.config() ? &*checkpoint.config() : nullptr;
  const std::string type = model_type(config);
  const bool has_conv1d = config != nullptr && has_model(*config, kConv1dModels);
  const bool linear = config != nullptr && !has_conv1d && has_model(*config, kLinearModels);
  for (Conversion* layer : candidates) {
    if (is_conv1d(checkpoint, layer->name)) {
      transpose(*layer);
    } else if (!linear && !settings.is_own_output && has_gpt2_name(config, layer->name)) {
      const std::string doubt = concat("'", layer->name, "' is named like a Conv1D layer, whose ",
                                       "plain weight is transposed, but ");
      if (type.empty()) {
        settings.warn("model_type", doubt + "no config gives the model_type; taking it as linear");
      } else {
        settings.doubt("model_type", concat(doubt, "the model_type '", type,
                                            "' is not known to have such layers or linear ones"));
      }
    }
  }
}

}  // namespace isobit::tools
