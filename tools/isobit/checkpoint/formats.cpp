#include "checkpoint/formats.h"

#include <algorithm>
#include <array>
#include <set>

#include "files/located.h"

namespace isobit::tools {
namespace {

constexpr std::string_view kMethods[] = {
    "bitsandbytes", "gptq",     "awq",          "mxfp4",
    "nvfp4",        "modelopt", "modelopt_fp4", "compressed-tensors",
};

// The last part of a name that only a quantized layer has.
constexpr std::string_view kTelltales[] = {
    "absmax",
    "nested_absmax",
    "quant_map",
    "nested_quant_map",
    "SCB",
    "weight_format",
    "qweight",
    "qzeros",
    "g_idx",
    "weight_packed",
    "weight_scale",
    "weight_scale_2",
    "weight_scale_inv",
    "weight_global_scale",
    "weight_zero_point",
    "weight_g_idx",
    "pre_quant_scale",
    "scale_weight",
    "q_weight",
    "q_scale_max",
    "W_q",
    "trellis",
    "codebooks",
    "bitmask",
    "B_24",
    "Qidxs",
    "_data",
};

std::string supported_methods() {
  std::string list;
  for (const std::string_view method : kMethods) list += concat(list.empty() ? "" : ", ", method);
  return list + " (of modelopt and compressed-tensors, only NVFP4 and MXFP4)";
}

void check_method(const QuantizationConfig& config) {
  const Json* method = find_setting(config.values, {"quant_method", "method"});
  if (method == nullptr) return;
  const std::string name = lower_case(as_text(*method, "quant_method"));
  require(name.empty() || std::ranges::count(kMethods, name) > 0, "the quantization format '", name,
          "' is not supported; isobit reads ", supported_methods());
}

bool is_kin_of_gpt2(const Json& config) {
  constexpr std::string_view kModels[] = {
      "gpt2", "gpt-sw3", "openai-gpt", "imagegpt", "decision_transformer", "clvp"};
  const Json* model = find_setting(config, {"model_type"});
  return model != nullptr && model->is_string() &&
         std::ranges::count(kModels, lower_case(model->get<std::string>())) > 0;
}

void restore_conv1d(const Checkpoint& checkpoint, std::vector<Conversion>& conversions) {
  for (Conversion& plain : conversions) {
    plain.transposed = plain.shape.size() == 2 && is_conv1d(checkpoint, plain.name);
    if (plain.transposed) std::swap(plain.shape[0], plain.shape[1]);
  }
}

void check_leftovers(const Checkpoint& checkpoint, const std::vector<Conversion>& conversions) {
  std::set<const SourceTensor*> used;
  std::set<std::string> made;
  for (const Conversion& conversion : conversions) {
    for (const SourceTensor* source : conversion.sources) {
      source->require(used.insert(source).second, "two quantized layers claim it");
    }
  }
  for (const Conversion& conversion : conversions) {
    const SourceTensor* namesake = checkpoint.find(conversion.name);
    conversion.sources[0]->require(
        made.insert(conversion.name).second && (namesake == nullptr || used.contains(namesake)),
        "its plain form would replace the tensor '", conversion.name, "'");
  }
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    tensor.require(used.contains(&tensor) || !looks_quantized(name, tensor.type), "this ",
                   tensor.type,
                   " tensor is part of a quantized layer, but its format is not supported or a "
                   "companion tensor is missing; isobit reads ",
                   supported_methods());
  }
}

}  // namespace

bool is_conv1d(const Checkpoint& checkpoint, const std::string& name) {
  constexpr std::string_view kLayers[] = {".c_attn.weight", ".q_attn.weight", ".c_proj.weight",
                                          ".c_fc.weight"};
  if (!checkpoint.config() ||
      std::ranges::none_of(kLayers, [&](auto layer) { return name.ends_with(layer); })) {
    return false;
  }
  // An encoder-decoder model has a section for each of its parts.
  const Json* part = find_setting(*checkpoint.config(), {name.substr(0, name.find('.'))});
  return is_kin_of_gpt2(*checkpoint.config()) || (part != nullptr && is_kin_of_gpt2(*part));
}

bool looks_quantized(const std::string& name, const std::string& type) {
  const std::string last = name.substr(name.rfind('.') + 1);
  const bool integer = type[0] == 'I' || type[0] == 'U';
  const bool narrow_float = type[0] == 'F' && type_bits(type) <= 8;
  // AWQ divides some activations by act.scales, which a plain model would not do.
  return narrow_float || std::ranges::count(kTelltales, last) > 0 ||
         name.find(".quant_state") != std::string::npos || name.ends_with(".act.scales") ||
         (integer && (last.find("weight") != std::string::npos || last == "B" ||
                      last.ends_with("blocks") || last.ends_with("scales")));
}

std::vector<Conversion> find_conversions(const Checkpoint& checkpoint,
                                         const FormatOptions& options) {
  for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
    located(config.place, [&] { check_method(config); });
  }
  std::vector<Conversion> conversions;
  const auto add = [&](std::vector<Conversion> found) {
    std::ranges::move(found, std::back_inserter(conversions));
  };
  add(find_float4(checkpoint));
  add(find_bitsandbytes(checkpoint));
  add(find_gptq(checkpoint, options));
  check_leftovers(checkpoint, conversions);
  // One shard of a quantized model may well be all plain.
  if (conversions.empty() && !checkpoint.is_single_file()) {
    for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
      require(config.values.empty(), config.place,
              " says that the model is quantized, but no layer is in a supported format with its "
              "companion tensors");
    }
  }
  restore_conv1d(checkpoint, conversions);
  return conversions;
}

}  // namespace isobit::tools
