// MXFP4 and NVFP4 checkpoints: gpt-oss's, ModelOpt's and compressed-tensors'.
#include "checkpoint/formats.h"
#include "isobit/lut.hpp"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

struct Layer {
  const SourceTensor* codes;
  const SourceTensor* scales;
  const SourceTensor* tensor_scale = nullptr;  // NVFP4 only.
  isobit_nvfp4_scaling scaling = 0;
};

bool is_e8m0(const SourceTensor& scales) { return scales.type == "U8" || scales.type == "F8_E8M0"; }

void write_flat(const Layer& layer, Stage& stage, isobit_dtype dtype) {
  const int64_t block = layer.tensor_scale == nullptr ? 32 : 16;
  const int64_t total = 2 * layer.codes->bytes;
  for (int64_t done = 0; done < total; done += Stage::kPieceElements) {
    const int64_t count = std::min(Stage::kPieceElements, total - done);
    const int64_t bytes = count * numerics::float_bytes(dtype);
    const void* codes = stage.load("codes", *layer.codes, done / 2, count / 2);
    const auto* scales = static_cast<const uint8_t*>(
        stage.load("scales", *layer.scales, done / block, count / block));
    void* out = stage.buffer("out", bytes);
    if (layer.tensor_scale == nullptr) {
      mxfp4_dequantize(stage.context(), {.dtype = dtype,
                                         .codes = codes,
                                         .scales = scales,
                                         .matrices = 1,
                                         .rows = 1,
                                         .columns = count,
                                         .out = out});
    } else {
      const auto* scale = static_cast<const float*>(stage.load("table", *layer.tensor_scale));
      nvfp4_dequantize(stage.context(), {.scaling = layer.scaling,
                                         .dtype = dtype,
                                         .codes = codes,
                                         .scales = scales,
                                         .tensor_scale = scale,
                                         .count = count,
                                         .out = out});
    }
    stage.emit(out, bytes);
  }
}

// A piece is some columns of one expert, and so whole lines of its transpose. Pieces are large,
// because any that is less than an expert takes a read for each row.
void write_experts(const Layer& layer, Stage& stage, isobit_dtype dtype) {
  const Shape& shape = layer.scales->shape;
  const int64_t rows = shape[1];
  const int64_t groups = shape[2];
  const int64_t step = std::max<int64_t>(1, 8 * Stage::kPieceElements / (32 * rows));
  for (int64_t expert = 0; expert < shape[0]; ++expert) {
    for (int64_t group = 0; group < groups; group += step) {
      const int64_t width = std::min(step, groups - group);
      const int64_t first = expert * rows * groups + group;
      const int64_t bytes = rows * width * 32 * numerics::float_bytes(dtype);
      const isobit_mxfp4_dequantize_args args{
          .dtype = dtype,
          .transpose = 1,
          .codes =
              stage.load_rows("codes", *layer.codes, 16 * first, 16 * width, rows, 16 * groups),
          .scales = static_cast<const uint8_t*>(
              stage.load_rows("scales", *layer.scales, first, width, rows, groups)),
          .matrices = 1,
          .rows = rows,
          .columns = 32 * width,
          .out = stage.buffer("out", bytes)};
      mxfp4_dequantize(stage.context(), args);
      stage.emit(args.out, bytes);
    }
  }
}

Conversion experts(const Checkpoint& checkpoint, const SourceTensor& blocks,
                   const std::string& name) {
  const Shape& shape = blocks.shape;
  blocks.require(shape.size() == 4 && shape[3] == 16, "its shape is ", to_string(shape),
                 ", but MXFP4 blocks are [experts, rows, groups, 16]");
  const SourceTensor& scales = checkpoint.companion(blocks, name + "_scales");
  scales.expect(is_e8m0(scales) ? scales.type : "U8", {shape[0], shape[1], shape[2]});
  const Layer layer{&blocks, &scales};
  return {name,
          {shape[0], 32 * shape[2], shape[1]},
          checkpoint.model_dtype(ISOBIT_BF16),
          {&blocks, &scales},
          [layer](Stage& stage, isobit_dtype dtype) { write_experts(layer, stage, dtype); }};
}

// A linear layer whose codes are `prefix`.weight (ModelOpt) or `prefix`.weight_packed.
Conversion linear(const Checkpoint& checkpoint, const SourceTensor& codes,
                  const std::string& prefix) {
  Layer layer{&codes, &checkpoint.companion(codes, prefix + ".weight_scale")};
  Conversion plain{prefix + ".weight",
                   codes.shape,
                   checkpoint.model_dtype(ISOBIT_BF16),
                   {layer.codes, layer.scales}};
  const bool model_opt = codes.name == plain.name;
  if (model_opt || !is_e8m0(*layer.scales) || checkpoint.find(prefix + ".weight_global_scale")) {
    layer.scaling = model_opt ? ISOBIT_NVFP4_MULTIPLY : ISOBIT_NVFP4_DIVIDE;
    layer.tensor_scale = &checkpoint.companion(
        codes, prefix + (model_opt ? ".weight_scale_2" : ".weight_global_scale"));
    layer.tensor_scale->expect_elements("F32", 1);
    plain.sources.push_back(layer.tensor_scale);
  }
  const int64_t block = layer.tensor_scale == nullptr ? 32 : 16;
  codes.require(codes.shape.size() == 2 && 2 * codes.shape[1] % block == 0, "its shape is ",
                to_string(codes.shape), ", not a matrix whose rows are whole blocks of ", block);
  plain.shape[1] *= 2;
  layer.scales->expect(block == 16 ? "F8_E4M3" : layer.scales->type,
                       {plain.shape[0], plain.shape[1] / block});
  // These quantize activations, which a plain model does not do.
  for (const char* suffix : {".input_scale", ".input_global_scale"}) {
    if (const SourceTensor* unused = checkpoint.find(prefix + suffix))
      plain.sources.push_back(unused);
  }
  plain.write = [layer](Stage& stage, isobit_dtype dtype) { write_flat(layer, stage, dtype); };
  return plain;
}

// Rotated weights give a wrong model unless the activations are rotated too.
void refuse_transforms(const Checkpoint& checkpoint) {
  for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
    const Json* transforms = find_setting(config.values, {"transform_config"});
    require(transforms == nullptr || transforms->empty(), config.place,
            ": a transform_config is not supported");
  }
}

}  // namespace

std::vector<Conversion> find_float4(const Checkpoint& checkpoint) {
  refuse_transforms(checkpoint);
  std::vector<Conversion> found;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (tensor.type != "U8") continue;
    if (const auto plain = without_suffix(name, "_blocks")) {
      found.push_back(experts(checkpoint, tensor, *plain));
    } else if (const auto packed = without_suffix(name, ".weight_packed")) {
      found.push_back(linear(checkpoint, tensor, *packed));
    } else if (const auto prefix = without_suffix(name, ".weight");
               prefix && (checkpoint.find(name + "_scale") || checkpoint.find(name + "_scale_2"))) {
      found.push_back(linear(checkpoint, tensor, *prefix));
    }
  }
  return found;
}

}  // namespace isobit::tools
