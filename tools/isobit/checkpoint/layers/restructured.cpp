// Models to which a quantizer adds a step, or whose stacked experts it splits into linear layers.
#include <algorithm>

#include "checkpoint/layers/host_decode.h"
#include "checkpoint/layers/steps.h"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

// Their plain checkpoints stack the experts, and transformers does not do it while loading.
constexpr std::string_view kStackedModels =
    "gpt_oss llama4 llama4_text qwen3_vl_moe qwen3_vl_moe_text dbrx dbrx_converted granitemoe* "
    "jetmoe gemma4 gemma4_text mistral4";

// Serving engines fuse these models' projections, and can save them so.
constexpr std::string_view kUnfusedModels = "llama mistral mixtral qwen2 qwen3 gemma gemma2";

std::map<std::string_view, Conversion*> by_name(Conversions& layers) {
  std::map<std::string_view, Conversion*> names;
  for (Conversion& layer : layers) names[layer.name] = &layer;
  return names;
}

// Each value is the f32 product, divided in f32, and then rounded.
void divide_columns(Conversion& layer, const SourceTensor& divisors) {
  layer.write = [write = std::move(layer.write), &divisors, count = element_count(layer.shape)](
                    Stage& stage, isobit_dtype dtype) {
    const int64_t columns = divisors.shape[0];
    const float* wide = read_floats(stage, "divisors", divisors, 0, columns);
    const Stage::Sink divide = [&](int64_t, Stage::Bytes rows) {
      emit_quotients(stage, rows, wide, columns, dtype);
    };
    stage.collect(4 * count, divide, [&] { write(stage, ISOBIT_F32); });
  };
  layer.sources.push_back(&divisors);
  layer.rearranged = true;
  layer.matrices.clear();
}

Conversion as_it_is(const SourceTensor& tensor, std::string name) {
  tensor.require_form(is_wide_float(tensor), "a plain tensor here is F32, F16 or BF16");
  return {std::move(name),
          tensor.shape,
          dtype_of(tensor.type),
          {&tensor},
          [&tensor](Stage& stage, isobit_dtype dtype) { emit_converted(stage, tensor, dtype); },
          kPlainFormat};
}

// Matrices are transposed too.
Conversion stack(std::string name, Conversions parts) {
  const Conversion& first = parts[0];
  Conversion whole{std::move(name), {first.shape.rbegin(), first.shape.rend()}, first.dtype};
  whole.shape.insert(whole.shape.begin(), std::ssize(parts));
  whole.format = kPlainFormat;
  whole.rearranged = true;
  for (const Conversion& part : parts) {
    part.sources[0]->require(part.shape == first.shape,
                             "its expert's shape is not the first one's");
    whole.sources.insert(whole.sources.end(), part.sources.begin(), part.sources.end());
    if (part.format != kPlainFormat) whole.format = part.format;
    if (part.dtype != whole.dtype) whole.dtype = ISOBIT_F32;  // It holds them all.
    whole.matrices.insert(whole.matrices.end(), part.matrices.begin(), part.matrices.end());
  }
  if (whole.matrices.size() != parts.size()) whole.matrices.clear();
  whole.transposed = first.shape.size() == 2;
  whole.write = [parts = std::move(parts)](Stage& stage, isobit_dtype dtype) {
    for (const Conversion& part : parts) {
      const auto produce = [&] { part.write(stage, dtype); };
      if (part.shape.size() == 1) {
        produce();
      } else {
        stage.emit_transposed(part.shape, numerics::float_bytes(dtype), produce);
      }
    }
  };
  return whole;
}

// Unsloth's gpt-oss has experts.down_projs.E.weight and .bias, and leaves some of them plain.
class GptOssExperts {
 public:
  GptOssExperts(const Settings& settings, Conversions& layers)
      : checkpoint_(settings.checkpoint), layers_(layers), quantized_(by_name(layers)) {}

  void restore() {
    Conversions made;
    for (const auto& [name, tensor] : checkpoint_.tensors()) {
      if (is_listed(name, "*.experts.gate_up_projs.* *.experts.down_projs.*")) {
        const std::string list = name.substr(0, name.rfind("_projs.") + 7);
        if (!stacked_.insert(list).second) continue;
        const std::string plain = list.substr(0, list.size() - 2);
        Conversions weights = take_all(tensor, list, ".weight", 2);
        Conversions biases = take_all(tensor, list, ".bias", 1);
        tensor.require(biases.size() == weights.size() && biases[0].shape[0] == weights[0].shape[0],
                       "its experts' weights and biases disagree");
        check_count(tensor, list, weights, biases);
        made.push_back(stack(plain, std::move(weights)));
        made.push_back(stack(plain + "_bias", std::move(biases)));
      } else if (is_listed(name, "*.router.linear.weight *.router.linear.bias")) {
        made.push_back(*take(name));
        made.back().name.erase(name.rfind(".linear."), 7);
      }
    }
    std::erase_if(layers_, [&](const Conversion& layer) { return taken_.contains(layer.name); });
    std::ranges::move(made, std::back_inserter(layers_));
  }

 private:
  std::optional<Conversion> take(const std::string& name) {
    if (const auto found = quantized_.find(name); found != quantized_.end()) {
      taken_.insert(name);
      return *found->second;
    }
    const SourceTensor* tensor = checkpoint_.find(name);
    return tensor == nullptr ? std::nullopt : std::optional(as_it_is(*tensor, name));
  }

  Conversions take_all(const SourceTensor& member, const std::string& list, const char* ending,
                       size_t rank) {
    Conversions parts;
    while (auto part = take(concat(list, parts.size(), ending))) {
      part->sources[0]->require(part->shape.size() == rank, "an expert's ", ending, " has ", rank,
                                " extents");
      parts.push_back(std::move(*part));
    }
    member.require(!parts.empty(), "its companion tensor '", list, "0", ending, "' is missing");
    return parts;
  }

  // A gap in the numbers, or a single shard, would give a stack with too few experts.
  void check_count(const SourceTensor& member, const std::string& list, const Conversions& weights,
                   const Conversions& biases) const {
    const int64_t count = std::ssize(biases);
    for (const SourceTensor* tensor : checkpoint_.starting_with(list)) {
      const int64_t number = std::strtoll(tensor->name.c_str() + list.size(), nullptr, 10);
      tensor->require(number < count, "expert ", count, " before it is missing");
    }
    const auto wanted = number_setting(*checkpoint_.config(), {"num_local_experts"});
    member.require(!wanted || wanted == std::ssize(weights), "the config has ", wanted.value_or(0),
                   " experts, but only ", count, " are here");
  }

  const Checkpoint& checkpoint_;
  Conversions& layers_;
  std::map<std::string_view, Conversion*> quantized_;
  std::set<std::string> stacked_;
  std::set<std::string> taken_;
};

// Such as experts.3.up_proj.weight or experts.up_projs.3.weight.
bool is_numbered_expert(const std::string& name) {
  const size_t experts = name.find(".experts.");
  for (size_t dot = experts; dot != std::string::npos; dot = name.find('.', dot + 1)) {
    if (name[dot + 1] >= '0' && name[dot + 1] <= '9') return true;
  }
  return false;
}

// Empty unless the layer is known to have no place in the plain model.
std::string_view other_plain_form(const std::string& type, bool has_own_code,
                                  const Conversion& layer) {
  const bool stacked = is_listed(type, kStackedModels);
  if (is_numbered_expert(layer.name) && (stacked || is_listed(layer.name, "*_projs.*"))) {
    return "stacks its experts";
  }
  if (stacked && layer.shape.size() == 2 &&
      is_listed(layer.name, "*_moe.input_linear.weight *_moe.output_linear.weight")) {
    return "has a matrix for each expert";
  }
  const bool fused = !has_own_code && is_listed(type, kUnfusedModels) &&
                     is_listed(layer.name, "*.self_attn.qkv_proj.weight *.mlp.gate_up_proj.weight");
  return fused ? "has separate projections" : "";
}

}  // namespace

// AWQ's model divides an activation's output by these. A plain one gets that in the next weight.
void fold_activation_scales(const Settings& settings, Conversions& layers) {
  std::map<std::string_view, Conversion*> names;
  for (const auto& [name, tensor] : settings.checkpoint.tensors()) {
    auto block = without_suffix(name, ".act.scales");
    if (!block) block = without_suffix(name, ".gelu_impl.scales");
    if (!block) continue;
    if (names.empty()) names = by_name(layers);
    std::vector<Conversion*> next;
    for (const char* layer : {"dense_4h_to_h", "down_proj", "c_proj", "fc_out"}) {
      const auto found = names.find(concat(*block, ".", layer, ".weight"));
      if (found != names.end() && found->second->format == "awq") next.push_back(found->second);
    }
    tensor.require(next.size() == 1 && !next[0]->rearranged,
                   "a scaled activation is not supported unless one known AWQ layer follows it");
    tensor.expect(is_wide_float(tensor) ? tensor.type : "F16", {next[0]->shape[1]});
    divide_columns(*next[0], tensor);
  }
}

void restore_experts(const Settings& settings, Conversions& layers) {
  if (settings.is_own_output) return;
  const std::optional<Json>& config = settings.checkpoint.config();
  const std::string type = config ? text_setting(*config, {"model_type"}) : "";
  if (type == "gpt_oss" && !layers.empty()) GptOssExperts(settings, layers).restore();
  const bool has_own_code = config && find_setting(*config, {"auto_map"}) != nullptr;
  for (const Conversion& layer : layers) {
    const std::string_view plain_form = other_plain_form(type, has_own_code, layer);
    if (plain_form.empty()) continue;
    settings.doubt("model_type",
                   concat(layer.sources[0]->place(), ": the plain model of model_type '", type,
                          "' ", plain_form, ", and this layer's form is not supported"));
  }
}

}  // namespace isobit::tools
