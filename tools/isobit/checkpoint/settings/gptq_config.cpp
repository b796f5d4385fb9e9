#include "checkpoint/settings/gptq_config.h"

#include <algorithm>

#include "files/located.h"

namespace isobit::tools {
namespace {

using Family = GptqConfig::Family;

// Some tools write an enumeration's full name, such as AWQLinearVersion.GEMM.
std::string layout_named(const Json& values, std::string_view key) {
  const std::string text = text_setting(values, {key});
  // Others keep their release's number under `version`. A bare 2 might mean gptq_v2.
  const bool numbered = is_listed(text, "0* 1* 2* 3* 4* 5* 6* 7* 8* 9*");
  if (key == "version" && numbered && !is_listed(text, "2 2.0")) return "";
  const std::string name = numbered ? text : text.substr(text.rfind('.') + 1);
  require(!name.empty() || key == "version" || find_setting(values, {key}) == nullptr, key, " '",
          text, "' is not supported");
  return name == "exllama" ? "gemm" : name;  // AWQ's name for other kernels on the same layout.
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

// Only this name tells AutoRound's two conventions for zero points apart.
void read_auto_round(const Json& values, GptqConfig& config) {
  const std::string name = text_setting(values, {"packing_format", "backend"});
  const bool awq = is_listed(name, "*awq*");
  const bool v2 = is_listed(name, "auto_round auto_round:exllamav2 auto_round:gptqmodel*");
  const bool v1 = name.empty() || name == "auto" ||
                  (is_listed(name, "*gptq*") && !is_listed(name, "*gptqmodel*"));
  require(awq || v1 || v2, "AutoRound's packing '", name, "' is not supported");
  config.family = awq ? Family::kAwq : Family::kGptq;
  config.zeros = v2 ? ISOBIT_GPTQ_V2 : ISOBIT_GPTQ_V1;
}

void read_layout(const Settings& settings, const Json& values, GptqConfig& config) {
  if (made_by_gptqmodel(values)) config.zeros = ISOBIT_GPTQ_V1_GPTQMODEL;
  bool says_v1 = false;
  for (const char* key : {"checkpoint_format", "format", "version"}) {
    const std::string name = layout_named(values, key);
    // The user's word settles a label that can only be a garbled name for the zero points.
    if (name.empty() ||
        (settings.options.gptq_zeros != 0 && is_listed(name, "1 2 v1 v2 *gptq_v2*")))
      continue;
    require(is_listed(name, "gptq gptq_v2 gemm awq"), key, " '", name,
            "' is not supported; isobit reads gptq, gptq_v2 and AWQ's gemm");
    config.family = name.starts_with("gptq") ? Family::kGptq : Family::kAwq;
    if (name == "gptq_v2") config.zeros = ISOBIT_GPTQ_V2;
    says_v1 = says_v1 || name == "gptq";
  }
  if (says_v1 && config.zeros == ISOBIT_GPTQ_V2) {
    settings.warn(
        "gptq_v2",
        config.place + " says both gptq and gptq_v2; following gptq_v2 (see --gptq-zeros)");
  }
  const std::string method = method_name(values);
  if (method == "gptq") config.family = Family::kGptq;
  if (method == "awq") config.family = Family::kAwq;
  const bool auto_round = method.ends_with("auto-round") ||
                          (method.empty() && find_setting(values, {"packing_format"}) != nullptr);
  if (auto_round) read_auto_round(values, config);

  require(!flag_setting(values, "is_marlin_format").value_or(false),
          "the Marlin layout is not supported");
  require(!is_listed(text_setting(values, {"backend"}), "llm-awq *llmawq"),
          "the backend llm-awq has a layout that is not supported");
  // Rotated weights give a wrong model unless the activations are rotated too.
  const std::string rotation = text_setting(values, {"rotation"});
  require(rotation.empty() || is_listed(rotation, "false 0 {} []"), "rotation '", rotation,
          "' is not supported");
}

void read_sizes(const Json& values, GptqConfig& config) {
  if (const auto bits = number_setting(values, {"bits", "w_bit", "wbits"}))
    config.bits.insert(*bits);
  if (const auto size = number_setting(values, {"group_size", "q_group_size", "groupsize"})) {
    config.group_sizes.insert(*size);
  }
  if (flag_setting(values, "desc_act") == false) config.needs_g_idx = false;
}

GptqConfig read_config(const Settings& settings, const QuantizationConfig& source) {
  const Json& values = source.values;
  GptqConfig config{source.place, source.section};
  read_layout(settings, values, config);
  // With static groups, act-order leaves every row in its usual group.
  config.needs_g_idx =
      flag_setting(values, "desc_act") == true && flag_setting(values, "static_groups") != true;
  read_sizes(values, config);
  for (const char* key : {"dynamic", "extra_config", "regex_config"}) {
    if (const Json* layers = find_setting(values, {key})) {
      for (const Json& overrides : *layers) read_sizes(overrides, config);
    }
  }
  return config;
}

// No tensor can settle this, and a wrong guess moves every weight by one step.
void check_disputed_zeros(const Settings& settings, const std::vector<GptqConfig>& configs) {
  const GptqConfig& first = configs[0];
  for (const GptqConfig& other : configs) {
    if ((other.zeros == ISOBIT_GPTQ_V2) == (first.zeros == ISOBIT_GPTQ_V2)) continue;
    require(other.section.empty() || other.section.starts_with(first.section), first.place,
            ": the submodels ", first.section, "* and ", other.section,
            "* disagree on gptq_v2, which is not supported");
    settings.warn("gptq_v2",
                  concat(first.place, " and ", other.place,
                         " disagree on gptq_v2; following the first (see --gptq-zeros)"));
  }
}

}  // namespace

std::vector<GptqConfig> read_gptq_configs(const Settings& settings) {
  std::vector<GptqConfig> configs;
  for (const QuantizationConfig* source : settings.configs) {
    // Other methods give the same keys other meanings.
    if (source->values.empty() || method_of(source->values) != Method::kGptq) continue;
    configs.push_back(located(source->place, [&] { return read_config(settings, *source); }));
  }
  if (configs.empty()) configs.emplace_back();
  if (settings.options.gptq_zeros == 0) check_disputed_zeros(settings, configs);
  return configs;
}

}  // namespace isobit::tools
