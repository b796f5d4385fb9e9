#include "checkpoint/gptq_config.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "files/located.h"

namespace isobit::tools {
namespace {

using Family = GptqConfig::Family;

bool has_value(const Json& values, std::string_view key, bool wanted) {
  const Json* value = find_setting(values, {key});
  if (value == nullptr) return false;
  if (value->is_string())
    return lower_case(value->get<std::string>()) == (wanted ? "true" : "false");
  return *value == wanted || *value == (wanted ? 1 : 0);
}

// Empty unless it is a word: some tools keep a release number under `version`. Others write an
// enumeration's full name, such as AWQLinearVersion.GEMM.
std::string word_of(const Json* value) {
  if (value == nullptr || !value->is_string()) return "";
  const std::string text = lower_case(value->get<std::string>());
  const std::string last = text.substr(text.rfind('.') + 1);
  return std::isalpha(static_cast<unsigned char>(last[0])) != 0 ? last : "";
}

bool made_by_gptqmodel(const Json& values) {
  const Json* meta = find_setting(values, {"meta"});
  const Json* makers = meta == nullptr ? nullptr : find_setting(*meta, {"quantizer"});
  // One name, or a list of them.
  return makers != nullptr && std::any_of(makers->begin(), makers->end(), [](const Json& maker) {
           return maker.is_string() &&
                  lower_case(maker.get<std::string>()).starts_with("gptqmodel");
         });
}

void read_layout(const Json& values, GptqConfig& config) {
  if (made_by_gptqmodel(values)) config.zeros = ISOBIT_GPTQ_V1_GPTQMODEL;
  for (const char* key : {"checkpoint_format", "format", "version"}) {
    std::string name = word_of(find_setting(values, {key}));
    if (name == "exllama") name = "gemm";  // AWQ's name for other kernels on the same layout.
    if (name.empty()) continue;
    require(name == "gptq" || name == "gptq_v2" || name == "gemm" || name == "awq", key, " '", name,
            "' is not supported; isobit reads gptq, gptq_v2 and AWQ's gemm");
    config.family = name.starts_with("gptq") ? Family::kGptq : Family::kAwq;
    if (name == "gptq_v2") config.zeros = ISOBIT_GPTQ_V2;
  }
  const std::string method = word_of(find_setting(values, {"quant_method", "method"}));
  if (method == "gptq") config.family = Family::kGptq;
  if (method == "awq") config.family = Family::kAwq;

  require(!has_value(values, "is_marlin_format", true), "the Marlin layout is not supported");
  // Rotated weights give a wrong model unless the activations are rotated too.
  const std::string rotation = word_of(find_setting(values, {"rotation"}));
  require(rotation.empty(), "rotation '", rotation, "' is not supported");
}

// 4, 4.0 and "4" are the same.
void add_number(const Json& values, std::initializer_list<std::string_view> spellings,
                std::set<int64_t>& numbers) {
  const Json* value = find_setting(values, spellings);
  if (value == nullptr) return;
  const Json number = value->is_string() && value->get_ref<const std::string&>().size() < 32
                          ? Json::parse(value->get<std::string>(), nullptr, false)
                          : *value;
  const double real = number.is_number() ? number.get<double>() : NAN;
  const bool whole = std::abs(real) < 0x1p53 && real == std::trunc(real);
  numbers.insert(whole ? static_cast<int64_t>(real) : as_integer(*value, *spellings.begin()));
}

void read_sizes(const Json& values, GptqConfig& config) {
  add_number(values, {"bits", "w_bit", "wbits"}, config.bits);
  add_number(values, {"group_size", "q_group_size", "groupsize"}, config.group_sizes);
  if (has_value(values, "desc_act", false)) config.needs_g_idx = false;
}

GptqConfig read_config(const QuantizationConfig& source) {
  const Json& values = source.values;
  GptqConfig config{source.place};
  read_layout(values, config);
  // With static groups, act-order leaves every row in its usual group.
  config.needs_g_idx =
      has_value(values, "desc_act", true) && !has_value(values, "static_groups", true);
  read_sizes(values, config);
  if (const Json* dynamic = find_setting(values, {"dynamic"})) {
    for (const Json& overrides : *dynamic) read_sizes(overrides, config);
  }
  return config;
}

}  // namespace

std::vector<GptqConfig> read_gptq_configs(const Checkpoint& checkpoint) {
  std::vector<GptqConfig> configs;
  for (const QuantizationConfig& source : checkpoint.quantization_configs()) {
    configs.push_back(located(source.place, [&] { return read_config(source); }));
  }
  if (configs.empty()) configs.emplace_back();
  return configs;
}

}  // namespace isobit::tools
