#include "checkpoint/settings/header_marks.h"

#include <algorithm>

#include "files/located.h"

namespace isobit::tools {
namespace {

constexpr std::string_view kComfyKey = "_quantization_metadata";
constexpr std::string_view kConfigKey = "quantization_config";
// AutoGPTQ repeats its settings under this prefix.
constexpr std::string_view kGptqPrefix = "gptq_";

// Metadata is mostly free text: titles, licences, training logs. So only these words make a mark.
constexpr std::string_view kMarkWords =
    "*quant* *gptq* *awq* *marlin* *fp4* *fp8* *nf4* *int4* *int8* *swizzl* *nibble* *pack* "
    "*layout* *interleav* *transpos* *permut* *shuffl* *rotat* *hadamard* *scales* scale_* "
    "*_scale_* *zeros* *zero_point* "
    "*checkpoint_format* *weight_format* *bits*";
constexpr std::string_view kProvenance =
    "modelspec.* ss_* *_by *_with *_version *_date *package* quantizer";
// A bare label says no more than the tensors do.
constexpr std::string_view kLabels =
    "bitsandbytes bnb nf4 fp4 gptq awq fp8 mxfp4 nvfp4 int4 int8 4bit 8bit 4-bit 8-bit none false";

bool is_unknown_mark(const Checkpoint& checkpoint, const std::string& key,
                     const std::string& value) {
  const std::string name = lower_case(key);
  const std::string text = lower_case(value);
  if (name == "format") return !is_listed(text, kLabels) && is_listed(text, kMarkWords);
  // safetensors records a tied weight as its name, with that of the tensor that it shares.
  if (is_listed(name, kProvenance) || checkpoint.find(value) != nullptr) return false;
  if (is_listed(name, "quantization quant_method quant_type") && is_listed(text, kLabels))
    return false;
  return is_listed(name, kMarkWords) ||
         (text.starts_with('{') && is_listed(text, R"(*"quant_method"* *"quant_algo"* *swizzl*)"));
}

void add_comfy_layer(Settings& settings, const std::string& layer, const Json& mark) {
  const Json values = mark.is_string() ? Json{{"format", mark}} : mark;
  const std::string format = lower_case(as_text(member(values, "format"), "format"));
  check_known_comfy_settings(settings, values);
  require(settings.comfy_formats.try_emplace(layer, format).first->second == format,
          "two marks give it different formats");
}

void read_comfy_metadata(Settings& settings, const Json& marks) {
  for (const auto& item : marks.items()) {
    if (item.key() == "format_version") {
      require(item.value() == "1.0", "format_version ", excerpt(item.value()), " is not supported");
    } else if (item.key() != "layers") {
      settings.doubt(item.key(), concat("the setting ", item.key(), " is not supported"));
    }
  }
  const Json& layers = member(marks, "layers");
  require(layers.is_object(), "'layers' is not an object");
  for (const auto& item : layers.items()) {
    located(concat("layer '", item.key(), "'"),
            [&] { add_comfy_layer(settings, item.key(), item.value()); });
  }
}

void read_shard(Settings& settings, const Shard& shard, std::deque<QuantizationConfig>& configs) {
  const std::string file = shard.file.path();
  // Every shard repeats the same.
  const auto add = [&](Json values) {
    if (std::ranges::count(configs, values, &QuantizationConfig::values) > 0) return;
    configs.push_back({"the header of " + file, std::move(values)});
  };
  Json gptq;
  for (const auto& [key, value] : shard.metadata) {
    located(concat(file, ": header entry '", key, "'"), [&] {
      if (key == kComfyKey) {
        read_comfy_metadata(settings, parse_json_object(value));
      } else if (key == kConfigKey) {
        Json values = parse_json_object(value);
        if (method_of(values) == Method::kModelOpt) settings.has_modelopt_header = true;
        add(std::move(values));
      } else if (key.starts_with(kGptqPrefix)) {
        if (value != "None") gptq[key.substr(kGptqPrefix.size())] = value;
      } else if (!settings.is_own_output && is_unknown_mark(settings.checkpoint, key, value)) {
        settings.doubt(key, concat("this mark (", excerpt(value), ") is not supported"));
      }
    });
  }
  if (!gptq.is_null()) add(std::move(gptq));
}

}  // namespace

bool is_known_mark(const std::string& key) {
  return key == kComfyKey || key == kConfigKey || key.starts_with(kGptqPrefix);
}

void read_header_marks(Settings& settings, std::deque<QuantizationConfig>& configs) {
  for (const Shard& shard : settings.checkpoint.shards()) read_shard(settings, shard, configs);
  for (const auto& [name, tensor] : settings.checkpoint.tensors()) {
    const auto layer = without_suffix(name, ".comfy_quant");
    if (!layer) continue;
    const Tensor text = tensor.load();
    located(tensor.place(), [&] {
      add_comfy_layer(settings, *layer,
                      parse_json_object(std::string(text.bytes.begin(), text.bytes.end())));
    });
  }
}

// Some converters leave out a prefix such as model.diffusion_model.
std::string comfy_format(const Settings& settings, const std::string& layer) {
  for (size_t at = 0; !settings.comfy_formats.empty(); ++at) {
    const auto found = settings.comfy_formats.find(layer.substr(at));
    if (found != settings.comfy_formats.end()) return found->second;
    at = layer.find('.', at);
    if (at == std::string::npos) break;
  }
  return "";
}

}  // namespace isobit::tools
