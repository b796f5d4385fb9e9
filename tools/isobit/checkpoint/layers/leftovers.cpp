// The tensors that no layer decodes. One that we do not understand may change what its layer means.
#include <algorithm>

#include "checkpoint/layers/steps.h"

namespace isobit::tools {
namespace {

// The last part of a name that only a quantized layer has.
constexpr std::string_view kTelltales =
    "absmax nested_absmax quant_map nested_quant_map SCB weight_format qweight qzeros g_idx "
    "weight_packed weight_scale weight_scale_2 weight_scale_inv weight_global_scale "
    "weight_zero_point weight_g_idx pre_quant_scale scale_weight q_weight q_scale_max W_q trellis "
    "codebooks bitmask B_24 Qidxs _data comfy_quant";

// In a model with quantized layers, these are a quantizer's too.
constexpr std::string_view kQuantizersNames =
    "*_quantizer._* *hadamard* *.had_K *.smooth_scale *.smooth_scales *.smooth_factor *_scale_inv "
    "*.act_scale *.act_scales *.input_rotation *.online_rotation* *svdquant*";

// A layer's scales for what goes in and comes out, which a plain model does not quantize.
constexpr std::string_view kActivationScales =
    "input_scale input_global_scale input_zero_point input_scale_ub activation_scale output_scale "
    "output_zero_point";
constexpr std::string_view kCacheScales =
    "k_scale v_scale q_scale kv_scale prob_scale prob_output_scale k_zero_point v_zero_point "
    "q_zero_point";

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool is_integer(const std::string& type) { return type[0] == 'I' || type[0] == 'U'; }

// One value for each part of a fused layer at most. One for each channel may be a smoothing factor,
// which is part of the weight.
bool is_scalar(const SourceTensor& tensor) { return element_count(tensor.shape) <= 4; }

class Claims {
 public:
  explicit Claims(const Layers& layers) : claimed_(layers.dropped) {
    for (const Conversion& layer : layers.converted) {
      claimed_.insert(claimed_.end(), layer.sources.begin(), layer.sources.end());
    }
    std::ranges::sort(claimed_);
    const auto twice = std::ranges::adjacent_find(claimed_);
    if (twice != claimed_.end()) (*twice)->require(false, "two quantized layers claim it");
  }

  bool operator()(const SourceTensor& tensor) const {
    return std::ranges::binary_search(claimed_, &tensor);
  }

 private:
  std::vector<const SourceTensor*> claimed_;
};

void refuse_as_quantized(const SourceTensor& tensor) {
  tensor.require(false, "this ", tensor.type,
                 " tensor is part of a quantized layer, but its format is not supported or a "
                 "companion tensor is missing; ",
                 kSupportedFormats);
}

void check_neighbour(const Settings& settings, const Conversion& layer, const SourceTensor& tensor,
                     std::string_view rest, Layers& layers) {
  // InternLM-XComposer's plain model has these low-rank parts in each linear layer.
  if (is_listed(rest, "bias Plora_A.weight Plora_B.weight") && !is_integer(tensor.type)) return;
  if (tensor.name == layer.name) return;  // Reported as a clash of names.
  if (is_listed(rest, "comfy_quant k_bias v_bias *_quantizer._amax") ||
      is_listed(rest, kCacheScales) || (is_listed(rest, kActivationScales) && is_scalar(tensor))) {
    return layers.dropped.push_back(&tensor);
  }
  if (looks_quantized(tensor.name, tensor.type)) refuse_as_quantized(tensor);
  if (settings.is_own_output) return;
  settings.doubt(tensor.name, concat(tensor.place(), ": a layer in the format ", layer.format,
                                     " has no such tensor, so its layout is not supported"));
}

// Such as the k_scale of an attention block, or the input_scale of a layer whose weight is plain.
bool is_stray_scale(const Settings& settings, const SourceTensor& tensor) {
  const std::string_view last = last_part(tensor.name);
  if (is_listed(last, kCacheScales)) return settings.quantizes_cache;
  return is_listed(last, kActivationScales) && is_scalar(tensor) &&
         (settings.quantizes_cache || !settings.schemes.empty()) &&
         settings.checkpoint.find(
             concat(std::string_view(tensor.name).substr(0, tensor.name.size() - last.size()),
                    "weight")) != nullptr;
}

// Codes under a name that we do not know, such as w13 with w13_scale or kernel with scale.
bool is_scaled_matrix(const Checkpoint& checkpoint, const SourceTensor& tensor) {
  if (!is_integer(tensor.type) || type_bits(tensor.type) > 32 || tensor.shape.size() < 2)
    return false;
  const std::string owner = tensor.name.substr(0, tensor.name.rfind('.') + 1);
  for (const std::string& start : {tensor.name + "_", tensor.name + ".", owner}) {
    for (const char* ending : {"scale", "scales", "scale_inv"}) {
      if (checkpoint.find(start + ending) != nullptr) return true;
    }
  }
  return false;
}

// With a float quant_storage, only its shape gives away a weight that has lost its quant state.
bool is_packed_column(const SourceTensor& tensor, const std::set<std::string>& storage_types) {
  return storage_types.contains(tensor.type) && tensor.name.ends_with(".weight") &&
         tensor.shape.size() == 2 && tensor.shape[0] >= 128 && tensor.shape[1] == 1;
}

}  // namespace

bool is_wide_float(const SourceTensor& tensor) { return is_listed(tensor.type, "F32 F16 BF16"); }

bool looks_quantized(const std::string& name, const std::string& type) {
  const std::string_view last = last_part(name);
  const bool narrow_float = type[0] == 'F' && type_bits(type) <= 8;
  // AWQ divides some activations by their scales, which a plain model would not do.
  return narrow_float || is_listed(last, kTelltales) ||
         is_listed(name, "*.quant_state* *.act.scales *.gelu_impl.scales") ||
         (is_integer(type) && is_listed(last, "*weight* B *blocks *scales"));
}

void check_bias(const Checkpoint& checkpoint, const Conversion& layer) {
  const SourceTensor* bias = checkpoint.find(*without_suffix(layer.name, "weight") + "bias");
  if (bias == nullptr) return;
  bias->require_form(element_count(bias->shape) == layer.shape[0], "its weight has ",
                     layer.shape[0], " rows; a padded or transposed weight is not supported");
}

void check_neighbours(const Settings& settings, Layers& layers) {
  const Claims is_claimed(layers);
  for (const Conversion& layer : layers.converted) {
    // A layer's tensors are P.weight and P.bias, or else P and P_bias.
    const auto module = without_suffix(layer.name, ".weight");
    std::vector<std::string> prefixes{module.value_or(layer.name) + "."};
    if (!module) prefixes.push_back(layer.name + "_");
    for (const std::string& prefix : prefixes) {
      for (const SourceTensor* tensor : settings.checkpoint.starting_with(prefix)) {
        if (is_claimed(*tensor)) continue;
        check_neighbour(settings, layer, *tensor,
                        std::string_view(tensor->name).substr(prefix.size()), layers);
      }
    }
  }
}

void check_leftovers(const Settings& settings, Layers& layers) {
  const Checkpoint& checkpoint = settings.checkpoint;
  const Claims is_claimed(layers);
  std::set<std::string_view> made;
  std::set<std::string> storage_types;
  bool has_awq = false;
  for (const Conversion& layer : layers.converted) {
    const SourceTensor* namesake = checkpoint.find(layer.name);
    layer.sources[0]->require(
        made.insert(layer.name).second && (namesake == nullptr || is_claimed(*namesake)),
        "its plain form would replace the tensor '", layer.name, "'");
    if (is_listed(layer.format, "nf4 fp4")) storage_types.insert(layer.sources[0]->type);
    has_awq = has_awq || layer.format == "awq";
  }
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (is_claimed(tensor)) continue;
    if (is_stray_scale(settings, tensor)) {
      layers.dropped.push_back(&tensor);
    } else if (looks_quantized(name, tensor.type)) {
      refuse_as_quantized(tensor);
    } else if (!settings.is_own_output &&
               (is_scaled_matrix(checkpoint, tensor) || is_packed_column(tensor, storage_types) ||
                (!made.empty() && is_listed(name, kQuantizersNames)) ||
                (has_awq && name.ends_with(".scales")))) {
      settings.doubt(name, concat(tensor.place(),
                                  ": it seems to be a quantizer's, in a format "
                                  "that is not supported"));
    }
  }
}

}  // namespace isobit::tools
