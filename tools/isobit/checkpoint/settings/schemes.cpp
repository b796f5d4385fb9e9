// What the configs say of FP8 and integer weights, in each library's words.
#include <charconv>

#include "checkpoint/settings/settings.h"

namespace isobit::tools {
namespace {

constexpr int64_t kWhole = Scheme::kWhole;

// The values of an object or a list that may be missing.
const Json& members_of(const Json& config, std::string_view key) {
  static const Json none;
  const Json* value = find_setting(config, {key});
  return value == nullptr ? none : *value;
}

// [128, 128], or "128x128" in older files of compressed-tensors.
void read_block(const Json& config, std::string_view key, Scheme& scheme) {
  const Json& block = members_of(config, key);
  scheme.block_rows = scheme.block_columns = 0;
  if (block.is_array() && block.size() == 2) {
    scheme.block_rows = as_integer(block[0], key);
    scheme.block_columns = as_integer(block[1], key);
  } else if (block.is_string()) {
    const auto& text = block.get_ref<const std::string&>();
    const char* end = text.data() + text.size();
    const char* middle = std::from_chars(text.data(), end, scheme.block_rows).ptr;
    if (*middle != 'x' || std::from_chars(middle + 1, end, scheme.block_columns).ptr != end) {
      scheme.block_columns = 0;
    }
  }
  require(scheme.block_rows > 0 && scheme.block_columns > 0, key, " is ", excerpt(block),
          ", not two positive numbers");
}

int64_t configured_group_size(const Json& config) {
  const int64_t size = number_setting(config, {"group_size"}).value_or(-1);
  require(size > 0 || size == -1, "group_size is ", size, ", not a positive number or -1");
  return size == -1 ? kWhole : size;
}

void read_fp8(const Json& config, Settings& settings) {
  Scheme scheme;
  if (find_setting(config, {"weight_block_size"}) != nullptr) {
    read_block(config, "weight_block_size", scheme);
  } else if (method_name(config) == "mxfp8") {
    scheme = {.block_rows = 1, .block_columns = 32};
  }
  settings.schemes.insert(scheme);
}

void read_config_groups(const Json& config, Settings& settings) {
  for (const Json& group : members_of(config, "config_groups")) {
    const Json& weights = members_of(group, "weights");
    if (!weights.is_object()) continue;
    Scheme scheme{.is_float = text_setting(weights, {"type"}) == "float",
                  .bits = number_setting(weights, {"num_bits"}).value_or(8)};
    require(scheme.is_float ? scheme.bits == 4 || scheme.bits == 8
                            : scheme.bits >= 1 && scheme.bits <= 8,
            "num_bits is ", scheme.bits, ", which is not supported for ",
            scheme.is_float ? "floats" : "integers");
    const std::string strategy = text_setting(weights, {"strategy"});
    if (strategy == "block") {
      read_block(weights, "block_structure", scheme);
    } else if (strategy == "channel") {
      scheme.block_rows = 1;
    } else if (strategy != "tensor" &&
               (!strategy.empty() || find_setting(weights, {"group_size"}))) {
      scheme.block_rows = 1;
      scheme.block_columns = configured_group_size(weights);
    }
    scheme.has_zero_points = !flag_setting(weights, "symmetric").value_or(true);
    // With "weight" or "static" the order of calibration leaves every column in its usual group.
    scheme.has_g_idx = is_listed(text_setting(weights, {"actorder"}), "true group dynamic");
    settings.schemes.insert(scheme);
  }
}

void read_modelopt(const Json& config, Settings& settings) {
  const std::string algorithm = text_setting(config, {"quant_algo"});
  if (algorithm == "fp8_per_channel_per_token") settings.schemes.insert({.block_rows = 1});
  if (algorithm == "mxfp8") settings.schemes.insert({.block_rows = 1, .block_columns = 32});
  if (algorithm == "fp8_pb_wo") {
    const int64_t side = find_setting(config, {"group_size"}) ? configured_group_size(config) : 128;
    settings.schemes.insert({.block_rows = side, .block_columns = side});
  }
  if (is_listed(algorithm, "*mxfp4*")) settings.names_mxfp4 = true;
  if (find_setting(config, {"kv_cache_quant_algo"})) settings.quantizes_cache = true;
  for (const Json& layer : members_of(config, "quantized_layers")) read_modelopt(layer, settings);
  if (const Json* inner = find_setting(config, {"quantization"})) read_modelopt(*inner, settings);
}

void read_quark_layer(const Json& layer, Settings& settings) {
  const Json& weight = members_of(layer, "weight");
  if (!weight.is_object()) return;
  const std::string kind = text_setting(weight, {"qscheme"});
  // A square weight's shapes would not show scales that run the other way.
  const int64_t wanted = kind == "per_channel" ? 0 : 1;
  const int64_t axis = number_setting(weight, {"ch_axis"}).value_or(wanted);
  require(!is_listed(kind, "per_channel per_group") || axis == wanted || axis == wanted - 2,
          "ch_axis is ", axis, ", which is not supported for ", kind);
  Scheme scheme;
  if (kind == "per_channel" || kind == "per_group") scheme.block_rows = 1;
  if (kind == "per_group") scheme.block_columns = configured_group_size(weight);
  if (kind == "per_block") read_block(weight, "block_size", scheme);
  if (text_setting(weight, {"dtype"}) != "fp4") {
    settings.schemes.insert(scheme);
    return;
  }
  require(scheme.block_rows == 1 && scheme.block_columns == 32 &&
              text_setting(weight, {"scale_format"}) == "e8m0",
          "fp4 is supported only as MXFP4: per_group, with group_size 32 and scale_format e8m0");
  settings.names_mxfp4 = true;
}

void read_quark(const Json& config, Settings& settings) {
  read_quark_layer(members_of(config, "global_quant_config"), settings);
  for (const char* key : {"layer_quant_config", "layer_type_quant_config"}) {
    for (const Json& layer : members_of(config, key)) read_quark_layer(layer, settings);
  }
}

}  // namespace

void read_schemes(const Json& config, Settings& settings) {
  for (const char* key :
       {"kv_cache_scheme", "kv_cache_quant_config", "static_kv_dtype", "static_attention_dtype"}) {
    if (!members_of(config, key).empty()) settings.quantizes_cache = true;
  }
  const Method method = method_of(config);
  if (method == Method::kFp8) read_fp8(config, settings);
  if (method == Method::kCompressedTensors) read_config_groups(config, settings);
  if (method == Method::kModelOpt || method == Method::kFloat4) read_modelopt(config, settings);
  if (method == Method::kQuark) read_quark(config, settings);
}

}  // namespace isobit::tools
