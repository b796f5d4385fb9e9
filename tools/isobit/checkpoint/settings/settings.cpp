#include "checkpoint/settings/settings.h"

#include <algorithm>
#include <cmath>

#include "checkpoint/settings/header_marks.h"
#include "files/located.h"

namespace isobit::tools {
namespace {

// `isobit quantize` lists the heads of every kind of model, which no other tool has reason to do.
bool lists_every_head(const Json& config) {
  const Json* skipped = find_setting(config, {"llm_int8_skip_modules"});
  return skipped != nullptr &&
         std::count(skipped->begin(), skipped->end(), "vocab_projector") > 0 &&
         std::count(skipped->begin(), skipped->end(), "embed_out") > 0;
}

// Loaders differ on whether these count outside a quantization config.
void refuse_loose_settings(const Settings& settings) {
  const std::optional<Json>& config = settings.checkpoint.config();
  for (const char* key : {"quant_method", "checkpoint_format"}) {
    if (!config || find_setting(*config, {key}) == nullptr) continue;
    settings.doubt(
        key, concat((settings.checkpoint.folder() / kConfigName).string(), ": the setting ", key,
                    " is not supported outside quantization_config"));
  }
}

}  // namespace

Settings::Settings(const Checkpoint& checkpoint, const FormatOptions& options)
    : checkpoint(checkpoint), options(options) {
  for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
    configs.push_back(&config);
    is_own_output = is_own_output || lists_every_head(config.values);
  }
  // Other tools copy these into a plain model, where they mean nothing.
  if (std::ranges::any_of(checkpoint.tensors(), [](const auto& named) {
        return looks_quantized(named.first, named.second.type);
      })) {
    const Path path = checkpoint.folder() / kRepeatedConfigName;
    if (exists(symlink_status(path))) more_configs_.push_back({path, read_json_object(path)});
    read_header_marks(*this, more_configs_);
    refuse_loose_settings(*this);
  }
  for (const QuantizationConfig& config : more_configs_) configs.push_back(&config);
  for (const QuantizationConfig* config : configs) {
    located(config->place, [&] {
      check_known_settings(*this, *config);
      read_schemes(config->values, *this);
    });
  }
}

void Settings::doubt(const std::string& name, const std::string& message) const {
  const auto vouched = std::ranges::find_if(options.harmless, [&](const std::string& ending) {
    return lower_case("." + name).ends_with(lower_case("." + ending));
  });
  require(vouched != options.harmless.end(), message,
          ". If you know that it leaves the weights as they are, pass --assume-harmless");
  warn(*vouched, concat("assuming that ", *vouched, " is harmless"));
}

void Settings::warn(const std::string& topic, const std::string& message) const {
  if (warned_.insert(topic).second) options.warn(message);
}

std::string method_name(const Json& config) {
  const Json* method = find_setting(config, {"quant_method", "method"});
  return method == nullptr ? "" : lower_case(as_text(*method, "quant_method"));
}

Method method_of(const Json& config) {
  constexpr std::pair<std::string_view, Method> kNames[] = {
      {"bitsandbytes", Method::kBitsandbytes},
      {"gptq awq auto-round intel/auto-round", Method::kGptq},
      {"mxfp4 nvfp4", Method::kFloat4},
      {"fp8 mxfp8 fbgemm_fp8", Method::kFp8},
      {"compressed-tensors compressed_tensors", Method::kCompressedTensors},
      {"modelopt modelopt_fp4 modelopt_fp8 modelopt_mixed", Method::kModelOpt},
      {"quark", Method::kQuark}};
  if (const std::string name = method_name(config); !name.empty()) {
    for (const auto& [names, method] : kNames) {
      if (is_listed(name, names)) return method;
    }
    fail(ISOBIT_INVALID_ARGUMENT, "the quantization format '", name, "' is not supported; ",
         kSupportedFormats);
  }
  if (find_setting(config, {"quantization", "quant_algo", "producer"})) return Method::kModelOpt;
  if (find_setting(config, {"config_groups", "sparsity_config"})) return Method::kCompressedTensors;
  if (find_setting(config,
                   {"load_in_4bit", "load_in_8bit", "_load_in_4bit", "bnb_4bit_quant_type"}))
    return Method::kBitsandbytes;
  return Method::kGptq;
}

std::string text_setting(const Json& config, std::initializer_list<std::string_view> spellings) {
  const Json* value = find_setting(config, spellings);
  if (value == nullptr) return "";
  return lower_case(value->is_string() ? value->get<std::string>() : excerpt(*value));
}

std::optional<int64_t> number_setting(const Json& config,
                                      std::initializer_list<std::string_view> spellings) {
  const Json* value = find_setting(config, spellings);
  if (value == nullptr) return {};
  const Json number = value->is_string() && value->get_ref<const std::string&>().size() < 32
                          ? Json::parse(value->get<std::string>(), nullptr, false)
                          : *value;
  const double real = number.is_number() ? number.get<double>() : NAN;
  const bool whole = std::abs(real) < 0x1p53 && real == std::trunc(real);
  return whole ? static_cast<int64_t>(real) : as_integer(*value, *spellings.begin());
}

std::optional<bool> flag_setting(const Json& config, std::string_view key) {
  const std::string text = text_setting(config, {key});
  if (text.empty()) return {};
  require(is_listed(text, "true false 1 0 1.0 0.0"), key, " is '", text, "', not true or false");
  return is_listed(text, "true 1 1.0");
}

}  // namespace isobit::tools
