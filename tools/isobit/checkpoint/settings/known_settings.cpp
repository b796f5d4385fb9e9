// The settings that each quantizer writes. Any other may change what the tensors mean, so it is
// refused. Those listed without values are read elsewhere, or concern only calibration, the choice
// of layers, activations or kernels.
#include <algorithm>
#include <span>

#include "checkpoint/settings/settings.h"

namespace isobit::tools {
namespace {

struct Rule;
using Rules = const Rule*;  // Up to an empty one.

// Its lists are for is_listed, in lower case.
struct Rule {
  std::string_view keys;
  std::string_view values;  // All that are supported. Empty allows any.
  Rules members = nullptr;  // The value is an object with these.
  Rules each = nullptr;     // The value holds such objects, under any names.
};

constexpr std::string_view kOff = "false 0 none";

// At any depth, for any method.
constexpr Rule kCommon[] = {
    {"ignore ignored_layers exclude exclude_modules modules_to_not_convert modules_to_convert "
     "skip_modules llm_int8_skip_modules lm_head "
     "provider producer quantizer quantized_by author license description comment* _comment* note "
     "notes _note* date created* base_model source_model model_name_or_path _name_or_path "
     "*_version "
     "calib* dataset tokenizer seed dequantize run_compressed"},
    {}};

// Read by method_of.
constexpr Rule kMethodKeys[] = {{"quant_method method"}, {}};

constexpr Rule kBitsandbytes[] = {
    {"load_in_4bit load_in_8bit _load_in_4bit _load_in_8bit bits version bnb_4bit_compute_dtype "
     "bnb_4bit_quant_storage bnb_4bit_quant_storage_dtype bnb_4bit_quant_type "
     "bnb_4bit_use_double_quant bnb_4bit_blocksize bnb_8bit_compute_dtype bnb_8bit_quant_type "
     "bnb_8bit_use_double_quant llm_int8_enable_fp32_cpu_offload llm_int8_has_fp16_weight "
     "llm_int8_threshold block_size blocksize compress_statistics"},
    {}};

constexpr Rule kQuantState[] = {{"quant_type blocksize dtype shape nested_blocksize nested_offset"},
                                {"nested_dtype", "float32 torch.float32"},
                                {}};

// GPTQModel's `dynamic`, and AutoRound's `extra_config`.
constexpr std::string_view kGptqPerLayer =
    "bits w_bit wbits group_size q_group_size groupsize sym symmetric zero_point desc_act "
    "act_order "
    "static_groups act_group_aware hyb_act mse damp_percent damp_auto_increment percdamp v2 v2_* "
    "gptaq* foem hessian fallback failsafe scale_dtype act_bits act_group_size act_sym act_dynamic "
    "act_data_type in_blocks fixed_by_user";

constexpr Rule kGptqLayer[] = {
    {kGptqPerLayer},
    {"data_type", "int int_sym int_asym float fp float16 fp16 bfloat16 bf16"},
    {"pack_dtype", "int32 torch.int32"},
    {}};

constexpr Rule kGptq[] = {
    {kGptqPerLayer},
    {"checkpoint_format format version meta packing_format is_marlin_format rotation backend"},
    {"data_type", "int int_sym int_asym"},
    {"pack_dtype", "int32 torch.int32"},
    {"awq_gemm_checkpoint", kOff},
    {.keys = "dynamic extra_config regex_config", .each = kGptqLayer},
    // AutoGPTQ, GPTQModel, Optimum, AutoAWQ and transformers.
    {"true_sequential model_file_base_name model_seqlen block_name_to_quantize batch_size "
     "module_name_preceding_first_block modules_in_block_to_quantize pad_token_id max_input_length "
     "cache_block_outputs use_cuda_fp16 use_exllama use_exllama_v2 use_triton disable_exllama "
     "disable_exllamav2 exllama_config do_fuse fuse_max_seq_len modules_to_fuse duo_scaling device "
     "parallel_packing pack_impl offload_to_disk* lm_head_quantized"},
    // AutoRound.
    {"amp iters lr minmax_lr nsamples n_samples seqlen train_bs gradient_accumulate_steps "
     "enable_minmax_tuning enable_norm_bias_tuning enable_quanted_input enable_alg_ext "
     "enable_torch_compile use_quant_input low_gpu_mem_usage low_cpu_mem_usage quant_block_list "
     "to_quant_block_names supported_types model_free static_kv_* static_attention_*"},
    {}};

constexpr Rule kQuarkExport[] = {{"weight_format", "real_quantized"},
                                 {"pack_method", "reorder order"},
                                 {"kv_cache_group min_kv_scale weight_merge_groups"},
                                 {}};

constexpr Rule kFp8[] = {
    {"activation_scheme activation_scale_ub weight_block_size kv_cache_scheme kv_cache_dtype "
     "kv_cache_quant_algo packed_modules_mapping is_checkpoint_fp8_serialized version "
     "weight_per_tensor act_per_tensor"},
    {"fmt", "e4m3 e5m2"},
    {"scale_fmt", "float ue8m0"},
    {.keys = "export", .members = kQuarkExport},
    {}};

// compressed-tensors' config_groups, which ModelOpt writes too.
constexpr Rule kWeightArguments[] = {
    {"num_bits symmetric group_size block_structure scale_dtype zp_dtype observer observer_kwargs"},
    {"type", "int float"},
    {"strategy", "tensor channel group block tensor_group"},
    {"actorder", "true false weight static group dynamic"},
    {"dynamic", kOff},
    {}};

constexpr std::string_view kCompressedFormats =
    "dense int-quantized float-quantized naive-quantized pack-quantized mixed-precision "
    "nvfp4-pack-quantized mxfp4-pack-quantized mxfp8-quantized";

constexpr Rule kGroup[] = {{"targets input_activations output_activations"},
                           {"format", kCompressedFormats},
                           {.keys = "weights", .members = kWeightArguments},
                           {}};

// Zeros that are stored like any other weight need no decoding.
constexpr Rule kSparsity[] = {
    {"format", "dense"},
    {"global_sparsity sparsity_structure targets registry_requires_subclass"},
    {}};

constexpr Rule kCompressedTensors[] = {
    {"version kv_cache_scheme global_compression_ratio quantization_status"},
    {"format", kCompressedFormats},
    {.keys = "config_groups", .each = kGroup},
    {.keys = "sparsity_config", .members = kSparsity},
    // Rotated weights give a wrong model unless the activations are rotated too.
    {"transform_config", kOff},
    {}};

// With NVFP4_AWQ, a layer that keeps a pre_quant_scale is refused for that tensor.
constexpr Rule kAlgorithm{"quant_algo",
                          "mixed_precision fp8 fp8_per_channel_per_token fp8_pb_wo mxfp8 nvfp4 "
                          "w4a16_nvfp4 nvfp4_awq mxfp4 w4a16_mxfp4 w4a8_mxfp4_fp8"};

constexpr Rule kModelOptLayer[] = {
    kAlgorithm, {"group_size pre_quant_scale"}, {"has_zero_point", kOff}, {}};

// hf_quant_config.json has the same keys under `quantization`.
constexpr Rule kModelOpt[] = {kAlgorithm,
                              {"group_size pre_quant_scale kv_cache_* version"},
                              {"has_zero_point", kOff},
                              {"quant_type", "nvfp4 fp8"},
                              {.keys = "quantization", .members = kModelOpt},
                              {.keys = "quantized_layers", .each = kModelOptLayer},
                              {.keys = "config_groups", .each = kGroup},
                              {}};

constexpr Rule kQuarkWeight[] = {
    {"dtype", "fp4 fp8_e4m3 fp8_e5m2"},
    {"qscheme", "per_tensor per_channel per_group per_block"},
    {"scale_format", "e8m0 float32"},
    {"is_dynamic is_scale_quant", kOff},
    {"ch_axis group_size block_size symmetric round_method scale_type zero_point_type "
     "scale_calculation_mode observer_cls enable_buffer_reuse max_input_numel"},
    {}};

constexpr Rule kQuarkLayer[] = {{"input_tensors output_tensors target_device"},
                                {"bias", kOff},
                                {.keys = "weight", .members = kQuarkWeight},
                                {}};

// These leave their work in the weights. Rotations and SVDQuant may need more at run time.
constexpr Rule kQuarkAlgorithm[] = {
    {"name", "smooth autosmoothquant awq gptq gptaq autoround qronos"}, {"*"}, {}};

constexpr Rule kQuark[] = {
    {"version softmax_quant_spec kv_cache_quant_config kv_cache_post_rope"},
    {"quant_mode", "eager_mode 1"},
    {.keys = "export", .members = kQuarkExport},
    {.keys = "global_quant_config", .members = kQuarkLayer},
    {.keys = "layer_quant_config layer_type_quant_config", .each = kQuarkLayer},
    {.keys = "algo_config", .each = kQuarkAlgorithm},
    {}};

constexpr Rule kComfyLayer[] = {
    {"format", "nvfp4 fp8 float8_e4m3fn float8_e5m2"}, {"full_precision_matrix_mult"}, {}};

Rules rules_of(Method method) {
  switch (method) {
    case Method::kBitsandbytes:
      return kBitsandbytes;
    case Method::kGptq:
      return kGptq;
    case Method::kFp8:
      return kFp8;
    case Method::kCompressedTensors:
      return kCompressedTensors;
    case Method::kQuark:
      return kQuark;
    case Method::kFloat4:
    case Method::kModelOpt:
      break;
  }
  return kModelOpt;
}

const Rule* find_rule(Rules rules, const std::string& key) {
  for (; !rules->keys.empty(); ++rules) {
    if (is_listed(key, rules->keys)) return rules;
  }
  return nullptr;
}

// Null, or a list or an object of nothing else.
bool says_nothing(const Json& value) {
  return value.is_null() ||
         (value.is_structured() && std::all_of(value.begin(), value.end(), says_nothing));
}

void check_object(const Settings& settings, const Json& object, Rules rules,
                  const std::string& path, bool at_top = false);

void check_value(const Settings& settings, const Json& value, const Rule& rule,
                 const std::string& name) {
  const auto refuse = [&](const std::string& subject, const Json& found, std::string_view wanted) {
    const std::string text =
        found.is_string() ? "'" + found.get<std::string>().substr(0, 60) + "'" : excerpt(found);
    fail(ISOBIT_INVALID_ARGUMENT, subject, " is ", text, ", which is not supported; isobit reads ",
         wanted);
  };
  if (rule.members != nullptr) {
    if (!value.is_object()) refuse(name, value, "one object there");
    check_object(settings, value, rule.members, name + ".");
  } else if (rule.each != nullptr) {
    if (value == false) return;
    if (!value.is_structured()) refuse(name, value, "objects there");
    for (const auto& item : value.items()) {
      // GPTQModel marks a layer that it skips with a flag.
      if (item.value().is_boolean() || says_nothing(item.value())) continue;
      check_value(settings, item.value(), {.members = rule.each}, concat(name, ".", item.key()));
    }
  } else if (!rule.values.empty()) {
    const std::string word =
        lower_case(value.is_string() ? value.get<std::string>() : excerpt(value));
    if (is_listed(word, rule.values)) return;
    refuse(name, value, rule.values == kOff ? "only checkpoints without it" : rule.values);
  }
}

void check_object(const Settings& settings, const Json& object, Rules rules,
                  const std::string& path, bool at_top) {
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    if (says_nothing(value)) continue;
    const std::string key = lower_case(item.key());
    const std::string name = path + item.key();
    if (const Rule* rule = find_rule(rules, key)) {
      check_value(settings, value, *rule, name);
    } else if (find_rule(kCommon, key) == nullptr && !(at_top && find_rule(kMethodKeys, key))) {
      if (value == false) {
        settings.warn(key, concat("passing over the unknown setting ", name, ", which is off"));
      } else {
        settings.doubt(name,
                       concat("the setting ", name, " (", excerpt(value), ") is not supported"));
      }
    }
  }
}

}  // namespace

void check_known_settings(const Settings& settings, const QuantizationConfig& config) {
  const std::string path = config.section.empty() ? "" : config.section + "quantization_config.";
  check_object(settings, config.values, rules_of(method_of(config.values)), path, true);
}

void check_known_comfy_settings(const Settings& settings, const Json& layer) {
  check_object(settings, layer, kComfyLayer, "");
}

void check_known_quant_state(const Settings& settings, const Json& state) {
  check_object(settings, state, kQuantState, "");
}

}  // namespace isobit::tools
