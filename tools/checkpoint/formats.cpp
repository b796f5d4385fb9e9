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
  return list;
}

void check_method(const QuantizationConfig& config) {
  const Json* method = find_setting(config.values, {"quant_method", "method"});
  if (method == nullptr) return;
  const std::string name = lower_case(as_text(*method, "quant_method"));
  require(name.empty() || std::ranges::count(kMethods, name) > 0, "the quantization format '", name,
          "' is not supported; isobit reads ", supported_methods());
}

bool looks_quantized(const SourceTensor& tensor) {
  const std::string last = tensor.name.substr(tensor.name.rfind('.') + 1);
  const bool integer = tensor.type[0] == 'I' || tensor.type[0] == 'U';
  const bool narrow_float = tensor.type[0] == 'F' && type_bits(tensor.type) <= 8;
  // AWQ divides some activations by act.scales, which a plain model would not do.
  return narrow_float || std::ranges::count(kTelltales, last) > 0 ||
         tensor.name.find(".quant_state") != std::string::npos ||
         tensor.name.ends_with(".act.scales") ||
         (integer && (last == "weight" || last == "B" || last.ends_with("_blocks") ||
                      last.ends_with("_scales")));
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
    tensor.require(used.contains(&tensor) || !looks_quantized(tensor), "this ", tensor.type,
                   " tensor is part of a quantized layer, but its format is not supported or a "
                   "companion tensor is missing; isobit reads ",
                   supported_methods());
  }
}

}  // namespace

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
  return conversions;
}

}  // namespace isobit::tools
