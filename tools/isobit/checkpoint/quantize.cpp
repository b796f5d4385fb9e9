#include "checkpoint/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>

#include "checkpoint/formats.h"
#include "checkpoint/linear_layers.h"
#include "formats/lut_tables.h"
#include "isobit/quantize.hpp"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

constexpr int64_t kNestedBlockSize = 256;

std::string quant_type(isobit_lut_format format) {
  return format == ISOBIT_LUT_FP4 ? "fp4" : "nf4";
}

Tensor quant_map(isobit_lut_format format) {
  std::vector<float> entries;
  for (const float entry : lut::kBuiltinTables.entries[lut::builtin_table(format)]) {
    entries.push_back(entry + 0.F);  // Checkpoints store FP4's -0 as +0.
  }
  return Tensor::of("F32", {16}, entries);
}

// One weight, and the tensors that take its place.
class PlainLayer {
 public:
  PlainLayer(const SourceTensor& weight, bool transposed, const QuantizeSettings& settings)
      : weight_(&weight),
        transposed_(transposed),
        settings_(&settings),
        count_(element_count(weight.shape)),
        blocks_(ceil_div(count_, settings.block_size)) {}

  [[nodiscard]] std::map<std::string, StoredTensor> tensors() const {
    const std::string& name = weight_->name;
    std::map<std::string, StoredTensor> made{
        {name, {"U8", {ceil_div(count_, 2), 1}}},
        {name + ".absmax", {settings_->nested ? "U8" : "F32", {blocks_}}},
        {name + ".quant_map", {"F32", {16}}},
        {name + state_suffix(), {"U8", state(0).shape}}};
    if (settings_->nested) {
      made[name + ".nested_absmax"] = {"F32", {ceil_div(blocks_, kNestedBlockSize)}};
      made[name + ".nested_quant_map"] = {"F32", {256}};
    }
    return made;
  }

  // The codes stream through. The scales are held, because their mean needs them all.
  void operator()(Stage& stage, const File& file, const Header& header) const {
    const auto stored = [&](const std::string& suffix) -> const StoredTensor& {
      return header.tensors.at(weight_->name + suffix);
    };
    const auto write_buffer = [&](const std::string& suffix, const void* data) {
      const StoredTensor& tensor = stored(suffix);
      stage.write_tensor(file, tensor, [&] { stage.emit(data, tensor.bytes); });
    };
    auto* absmax = static_cast<float*>(stage.buffer("absmax", 4 * blocks_));
    stage.write_tensor(file, stored(""), [&] { emit_codes(stage, absmax); });
    stage.write_tensor(file, stored(".quant_map"), quant_map(settings_->format));
    float offset = 0;
    if (settings_->nested) {
      const isobit_lut_nest_scales_args nested = nest(stage, absmax);
      write_buffer(".absmax", nested.absmax_codes);
      write_buffer(".nested_absmax", nested.nested_absmax);
      write_buffer(".nested_quant_map", nested.nested_table);
      offset = load_unaligned<float>(stage.fetch(nested.nested_offset, 4).data(), 0);
    } else {
      write_buffer(".absmax", absmax);
    }
    stage.write_tensor(file, stored(state_suffix()), state(offset));
  }

 private:
  [[nodiscard]] std::string state_suffix() const {
    return concat(kStateMarker, quant_type(settings_->format));
  }

  // Its length is in the header before the offset is known, so the offset has a fixed width.
  [[nodiscard]] Tensor state(float offset) const {
    std::string text =
        concat(R"({"quant_type": ")", quant_type(settings_->format), R"(", "blocksize": )",
               settings_->block_size, R"(, "dtype": ")", torch_name(dtype_of(weight_->type)),
               R"(", "shape": [)", weight_->shape[transposed_ ? 1 : 0], ", ",
               weight_->shape[transposed_ ? 0 : 1], "]");
    if (settings_->nested) {
      char digits[32];
      std::snprintf(digits, sizeof digits, "%.16e", offset);
      text += concat(R"(, "nested_blocksize": )", kNestedBlockSize,
                     R"(, "nested_dtype": "float32", "nested_offset": )", digits);
    }
    text += "}";
    return {"U8", {std::ssize(text)}, {text.begin(), text.end()}};
  }

  void emit_codes(Stage& stage, float* absmax) const {
    isobit_lut_quantize_args args{.format = settings_->format,
                                  .dtype = dtype_of(weight_->type),
                                  .block_size = settings_->block_size};
    const int64_t width = numerics::float_bytes(args.dtype);
    for (int64_t done = 0; done < count_; done += Stage::kPieceElements) {
      args.count = std::min(Stage::kPieceElements, count_ - done);
      args.x = transposed_ ? stage.load_transposed("x", *weight_, done, args.count)
                           : stage.load("x", *weight_, done * width, args.count * width);
      args.codes = stage.buffer("codes", ceil_div(args.count, 2));
      args.absmax = absmax + done / args.block_size;
      lut_quantize(stage.context(), args);
      stage.emit(args.codes, ceil_div(args.count, 2));

      const int64_t blocks = ceil_div(args.count, args.block_size);
      const uint8_t* scales = stage.fetch(args.absmax, 4 * blocks).data();
      for (int64_t block = 0; block < blocks; ++block) {
        require(std::isfinite(load_unaligned<float>(scales, block)),
                "it holds a NaN or an infinity, which would spread to its whole block");
      }
    }
  }

  isobit_lut_nest_scales_args nest(Stage& stage, const float* absmax) const {
    const int64_t workspace_bytes = lut_quantize_workspace_bytes(blocks_);
    const isobit_lut_nest_scales_args args{
        .absmax = absmax,
        .blocks = blocks_,
        .absmax_codes = static_cast<uint8_t*>(stage.buffer("absmax_codes", blocks_)),
        .nested_table = static_cast<const float*>(stage.load(
            "table",
            {reinterpret_cast<const uint8_t*>(isobit_lut_dynamic_table()), 256 * sizeof(float)})),
        .nested_absmax = static_cast<float*>(
            stage.buffer("nested_absmax", 4 * ceil_div(blocks_, kNestedBlockSize))),
        .nested_block_size = kNestedBlockSize,
        .nested_offset = static_cast<float*>(stage.buffer("nested_offset", 4)),
        .workspace = stage.buffer("workspace", workspace_bytes),
        .workspace_bytes = workspace_bytes};
    lut_nest_scales(stage.context(), args);
    return args;
  }

  const SourceTensor* weight_;
  bool transposed_;
  const QuantizeSettings* settings_;
  int64_t count_;
  int64_t blocks_;
};

void require_plain(const Checkpoint& checkpoint) {
  constexpr const char* kAdvice = "; quantize the original, or what 'isobit dequantize' writes";
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    tensor.require(!looks_quantized(name, tensor.type), "it is already quantized", kAdvice);
  }
  for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
    require(config.values.empty(), config.place, " says that the model is already quantized",
            kAdvice);
  }
}

// What transformers' BitsAndBytesConfig saves.
std::string quantized_config(const Checkpoint& checkpoint, const LinearLayers& layers,
                             const QuantizeSettings& settings) {
  const isobit_dtype dtype = checkpoint.model_dtype(dtype_of(layers.weights[0]->type));
  Json config = *checkpoint.config();
  config["quantization_config"] = {{"quant_method", "bitsandbytes"},
                                   {"load_in_4bit", true},
                                   {"load_in_8bit", false},
                                   {"_load_in_4bit", true},
                                   {"_load_in_8bit", false},
                                   {"bnb_4bit_quant_type", quant_type(settings.format)},
                                   {"bnb_4bit_use_double_quant", settings.nested},
                                   {"bnb_4bit_compute_dtype", torch_name(dtype)},
                                   {"bnb_4bit_quant_storage", "uint8"},
                                   {"llm_int8_skip_modules", layers.skipped_modules},
                                   {"llm_int8_enable_fp32_cpu_offload", false},
                                   {"llm_int8_has_fp16_weight", false},
                                   {"llm_int8_threshold", 6.0}};
  return dump_json(config);
}

}  // namespace

RewriteSummary quantize_checkpoint(const Context& context, const RewriteRequest& request,
                                   const QuantizeSettings& settings) {
  require(settings.block_size >= 32 && settings.block_size <= 4096 &&
              std::has_single_bit(static_cast<uint64_t>(settings.block_size)),
          "--block-size is ", settings.block_size, "; it must be a power of two from 32 to 4096");
  return rewrite_checkpoint(context, request, [&](const Checkpoint& checkpoint) {
    require_plain(checkpoint);
    const LinearLayers layers = find_linear_layers(checkpoint, settings.skip);
    require(!layers.weights.empty(), request.input.string(),
            " has no linear layer to quantize: no f32, f16 or bf16 matrix named *.weight that is "
            "not an embedding, a head or skipped");
    if (layers.has_experts) {
      request.warn("the routed experts stay as they are: transformers cannot load them quantized");
    }
    Rewrite rewrite;
    for (const SourceTensor* weight : layers.weights) {
      const PlainLayer layer(*weight, is_conv1d(checkpoint, weight->name), settings);
      rewrite.layers[weight->name] = {{weight}, layer.tensors(), layer};
    }
    if (checkpoint.config()) rewrite.config = quantized_config(checkpoint, layers, settings);
    return rewrite;
  });
}

}  // namespace isobit::tools
