// MXFP4 and NVFP4 checkpoints: gpt-oss's, ModelOpt's, Quark's, ComfyUI's and compressed-tensors'.
#include "checkpoint/layers/steps.h"
#include "checkpoint/settings/header_marks.h"
#include "isobit/lut.hpp"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

constexpr int64_t kTileRows = 128;

struct Float4Layer {
  const SourceTensor* codes;
  const SourceTensor* scales;
  const SourceTensor* tensor_scale = nullptr;  // NVFP4 only.
  isobit_nvfp4_scaling scaling = 0;
};

bool is_e8m0(const SourceTensor& scales) { return scales.type == "U8" || scales.type == "F8_E8M0"; }

void decode_nvfp4(const Float4Layer& layer, Stage& stage, isobit_nvfp4_dequantize_args args) {
  args.scaling = layer.scaling;
  args.tensor_scale = static_cast<const float*>(stage.load("table", *layer.tensor_scale));
  nvfp4_dequantize(stage.context(), args);
}

void write_flat(const Float4Layer& layer, Stage& stage, isobit_dtype dtype) {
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
      decode_nvfp4(layer, stage,
                   {.dtype = dtype, .codes = codes, .scales = scales, .count = count, .out = out});
    }
    stage.emit(out, bytes);
  }
}

// ComfyUI puts the first code of a byte in its high nibble, and the scales in cuBLAS's tiles of 128
// rows and 4 blocks. A piece is one row of tiles.
void write_comfy(const Float4Layer& layer, Stage& stage, isobit_dtype dtype) {
  const int64_t row_bytes = layer.codes->shape[1];
  const int64_t blocks = row_bytes / 8;
  const int64_t padded = layer.scales->shape[1];
  for (int64_t top = 0; top < layer.codes->shape[0]; top += kTileRows) {
    const int64_t rows = std::min(kTileRows, layer.codes->shape[0] - top);
    uint8_t* codes = stage.read("codes", *layer.codes, top * row_bytes, rows * row_bytes);
    for (int64_t i = 0; i < rows * blocks; ++i) {
      constexpr uint64_t kLow = 0x0f0f0f0f0f0f0f0f;
      const auto word = load_unaligned<uint64_t>(codes, i);
      store_unaligned(codes, i, (word & kLow) << 4 | (word >> 4 & kLow));
    }
    const uint8_t* tiles = stage.read("stored", *layer.scales, top * padded, kTileRows * padded);
    uint8_t* scales = stage.host_buffer("scales", rows * blocks);
    // A row's last copy may spill into the next row, or into the buffer's padding.
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t block = 0; block < blocks; block += 4) {
        std::memcpy(scales + row * blocks + block,
                    tiles + block * kTileRows + row % 32 * 16 + row / 32 * 4, 4);
      }
    }
    const int64_t count = 2 * rows * row_bytes;
    const int64_t bytes = count * numerics::float_bytes(dtype);
    void* out = stage.buffer("out", bytes);
    decode_nvfp4(layer, stage,
                 {.dtype = dtype,
                  .codes = stage.load("codes", Stage::Bytes(codes, count / 2)),
                  .scales = static_cast<const uint8_t*>(
                      stage.load("scales", Stage::Bytes(scales, count / 16))),
                  .count = count,
                  .out = out});
    stage.emit(out, bytes);
  }
}

// A piece is some columns of one expert, and so whole lines of its transpose. Pieces are large,
// because any that is less than an expert takes a read for each row.
void write_experts(const Float4Layer& layer, Stage& stage, isobit_dtype dtype) {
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

CodedMatrix mxfp4_matrix(const Float4Layer& layer) {
  return {.format = "mxfp4", .codes = layer.codes, .scales = layer.scales, .block_columns = 32};
}

Conversion experts(const Checkpoint& checkpoint, const SourceTensor& blocks,
                   const std::string& name) {
  const Shape& shape = blocks.shape;
  blocks.require(shape.size() == 4 && shape[3] == 16, "its shape is ", to_string(shape),
                 ", but MXFP4 blocks are [experts, rows, groups, 16]");
  const SourceTensor& scales = checkpoint.companion(blocks, name + "_scales");
  scales.expect(is_e8m0(scales) ? scales.type : "U8", {shape[0], shape[1], shape[2]});
  const Float4Layer layer{&blocks, &scales};
  return {name,
          {shape[0], 32 * shape[2], shape[1]},
          checkpoint.model_dtype(ISOBIT_BF16),
          {&blocks, &scales},
          [layer](Stage& stage, isobit_dtype dtype) { write_experts(layer, stage, dtype); },
          "mxfp4",
          true,
          {mxfp4_matrix(layer)},
          true};
}

// ModelOpt writes ComfyUI's marks too, but keeps its own order of nibbles, and does not record
// whether it was told to tile the scales.
bool is_comfy(const Settings& settings, const SourceTensor& codes, const std::string& prefix) {
  if (settings.has_modelopt_header) {
    const std::string doubt =
        concat(codes.place(), ": ModelOpt's header does not say whether its scales are swizzled");
    if (settings.comfy_formats.empty()) {
      settings.warn("swizzle", doubt + "; taking them to be in order, its default");
    } else {
      settings.doubt("_quantization_metadata",
                     doubt + ", and _quantization_metadata says ComfyUI's layout");
    }
    return false;
  }
  if (settings.comfy_formats.empty()) return false;
  codes.require(comfy_format(settings, prefix) == "nvfp4" && codes.name.ends_with(".weight"),
                "the checkpoint has ComfyUI's marks, but they do not give this layer as nvfp4");
  return true;
}

// A linear layer whose codes are `prefix`.weight or, in compressed-tensors, `prefix`.weight_packed.
Conversion float4_linear(const Settings& settings, const SourceTensor& codes,
                         const std::string& prefix) {
  const Checkpoint& checkpoint = settings.checkpoint;
  Float4Layer layer{&codes, &checkpoint.companion(codes, prefix + ".weight_scale")};
  Conversion plain{prefix + ".weight",
                   codes.shape,
                   checkpoint.model_dtype(ISOBIT_BF16),
                   {layer.codes, layer.scales}};
  const bool packed = codes.name != plain.name;
  const std::string tensor_scale = prefix + (packed ? ".weight_global_scale" : ".weight_scale_2");
  // Other 4-bit formats have a U8 weight and a weight_scale too, so there MXFP4 needs a config.
  const bool mxfp4 = (packed || settings.names_mxfp4) && is_e8m0(*layer.scales) &&
                     checkpoint.find(tensor_scale) == nullptr;
  if (!mxfp4) {
    layer.scaling = packed ? ISOBIT_NVFP4_DIVIDE : ISOBIT_NVFP4_MULTIPLY;
    layer.tensor_scale = &checkpoint.companion(codes, tensor_scale);
    layer.tensor_scale->expect_elements("F32", 1);
    plain.sources.push_back(layer.tensor_scale);
  }
  const int64_t block = mxfp4 ? 32 : 16;
  codes.require_form(codes.shape.size() == 2 && 2 * codes.shape[1] % block == 0,
                     "its layer needs a matrix whose rows are whole blocks of ", block);
  plain.shape[1] *= 2;
  const int64_t blocks = plain.shape[1] / block;
  if (!mxfp4 && is_comfy(settings, codes, prefix)) {
    layer.scales->expect(
        layer.scales->type == "U8" ? "U8" : "F8_E4M3",
        {ceil_div(plain.shape[0], kTileRows) * kTileRows, ceil_div(blocks, 4) * 4});
    check_bias(checkpoint, plain);
    plain.format = "nvfp4-comfyui";
    plain.write = [layer](Stage& stage, isobit_dtype dtype) { write_comfy(layer, stage, dtype); };
  } else {
    layer.scales->expect(mxfp4 ? layer.scales->type : "F8_E4M3", {plain.shape[0], blocks});
    plain.format = mxfp4 ? "mxfp4" : packed ? "nvfp4-divided" : "nvfp4";
    if (mxfp4) plain.matrices = {mxfp4_matrix(layer)};
    plain.write = [layer](Stage& stage, isobit_dtype dtype) { write_flat(layer, stage, dtype); };
  }
  return plain;
}

}  // namespace

void find_float4(const Settings& settings, Conversions& found) {
  const Checkpoint& checkpoint = settings.checkpoint;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (tensor.type != "U8") continue;
    if (const auto plain = without_suffix(name, "_blocks")) {
      found.push_back(experts(checkpoint, tensor, *plain));
    } else if (const auto packed = without_suffix(name, ".weight_packed")) {
      found.push_back(float4_linear(settings, tensor, *packed));
    } else if (const auto prefix = without_suffix(name, ".weight");
               prefix && (checkpoint.find(name + "_scale") || checkpoint.find(name + "_scale_2"))) {
      found.push_back(float4_linear(settings, tensor, *prefix));
    }
  }
}

}  // namespace isobit::tools
