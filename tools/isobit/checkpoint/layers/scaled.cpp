// FP8 and integer weights with a scale for each block: those of DeepSeek, Qwen, ModelOpt, Quark,
// ComfyUI and compressed-tensors. A block may be the tensor, a row, a group in a row or a tile.
#include <algorithm>

#include "checkpoint/layers/host_decode.h"
#include "checkpoint/layers/steps.h"
#include "checkpoint/settings/header_marks.h"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

using Code = ScaledLayer::Code;

bool is_float(const ScaledLayer& layer) {
  return layer.code == Code::kE4m3 || layer.code == Code::kE5m2;
}

// ModelOpt keeps an extent of 1 after each of a tile's two.
bool has_grid(const SourceTensor& tensor, int64_t rows, int64_t columns) {
  const Shape& shape = tensor.shape;
  if (rows * columns == 1) return element_count(shape) == 1;
  return shape == Shape{rows, columns} || shape == Shape{rows, 1, columns, 1} ||
         (columns == 1 && shape == Shape{rows});
}

// The layer as a scheme would have it, if its codes and its scales have the shapes for that.
std::optional<ScaledLayer> under(const Scheme& scheme, ScaledLayer layer) {
  if (scheme.is_float != is_float(layer) || (scheme.is_float && scheme.bits != 8)) return {};
  layer.block_rows = std::min(scheme.block_rows, layer.rows);
  layer.block_columns = std::min(scheme.block_columns, layer.columns);
  if (!has_grid(*layer.scales, layer.scale_rows(), layer.groups())) return {};
  if (layer.code != Code::kPacked) return layer;
  layer.bits = static_cast<int>(scheme.bits);
  // Fields once stopped short of a word's end, and now run on into the next.
  const int64_t per_word = 32 / layer.bits;
  const bool dense = layer.codes->shape[1] == ceil_div(layer.columns * layer.bits, 32);
  layer.pads_words =
      32 % layer.bits != 0 && layer.codes->shape[1] == ceil_div(layer.columns, per_word);
  layer.codes->require(!dense || !layer.pads_words, "its shape does not settle how its ",
                       layer.bits, "-bit fields are packed");
  return dense || layer.pads_words ? std::optional(layer) : std::nullopt;
}

// With no config, these are what every library means by a weight_scale of that shape.
std::vector<Scheme> schemes_for(const Settings& settings, const ScaledLayer& layer) {
  std::vector<Scheme> schemes(settings.schemes.begin(), settings.schemes.end());
  // GPTQModel divides by its weight_scale_inv, so that name needs a config.
  const bool settled = layer.scales->name.ends_with("_scale") || !schemes.empty();
  if (!is_float(layer) || !settled) return schemes;
  schemes.push_back({});
  if (layer.scales->shape.size() == 2 || layer.rows != layer.columns)
    schemes.push_back({.block_rows = 1});
  return schemes;
}

void choose_scheme(const Settings& settings, ScaledLayer& layer) {
  const SourceTensor& scales = *layer.scales;
  std::optional<ScaledLayer> chosen;
  const char* missing = nullptr;
  for (const Scheme& scheme : schemes_for(settings, layer)) {
    const std::optional<ScaledLayer> fit = under(scheme, layer);
    if (!fit) continue;
    if (scheme.has_zero_points && !scheme.is_float && layer.zeros == nullptr) {
      missing = "weight_zero_point";
    } else if (scheme.has_g_idx && layer.g_idx == nullptr && fit->groups() > 1) {
      missing = "weight_g_idx";
    } else {
      scales.require(!chosen || chosen == fit,
                     "more than one block size in the config fits its shape");
      chosen = fit;
    }
  }
  if (!chosen) {
    scales.require(missing == nullptr, "the config calls for the companion tensor ",
                   missing == nullptr ? "" : missing, ", which is missing");
    scales.require_form(false, "no config gives blocks of that number to a ", layer.codes->type,
                        " weight of ", to_string({layer.rows, layer.columns}),
                        "; such a layout is not supported");
  }
  layer = *chosen;
  const bool exponents = is_listed(scales.type, "F8_E8M0 U8") && is_float(layer) &&
                         (layer.groups() > 1 || scales.shape.size() == 2);
  scales.require_form(exponents || is_wide_float(scales), "scales are F32, F16, BF16 or E8M0");
}

void check_zeros(ScaledLayer& layer) {
  const SourceTensor& zeros = *layer.zeros;
  if (is_float(layer)) {  // Older files hold them, though floats have none.
    const Tensor stored = zeros.load();
    zeros.require(std::ranges::count(stored.bytes, 0) == zeros.bytes,
                  "zero points are not supported for FP8");
    layer.zeros = nullptr;
  } else if (zeros.type == "I32" && layer.code == Code::kPacked && layer.block_rows == 1) {
    zeros.expect("I32", {layer.words_for(layer.rows), layer.groups()});
  } else {
    zeros.require_form(zeros.type == "I8" && has_grid(zeros, layer.scale_rows(), layer.groups()),
                       "its layer needs an I8 for each scale");
  }
}

void check_column_groups(ScaledLayer& layer) {
  const SourceTensor& g_idx = *layer.g_idx;
  g_idx.expect("I32", {layer.columns});
  g_idx.require(layer.block_rows == 1, "act-order is not supported for tiles");
  const Tensor stored = g_idx.load();
  const auto groups = stored.as<int32_t>();
  if (std::ranges::count(groups, -1) == layer.columns) {  // It was never filled in.
    layer.g_idx = nullptr;
    return;
  }
  const int64_t count = layer.groups();
  for (int64_t k = 0; k < layer.columns; ++k) {
    if (groups[k] >= 0 && groups[k] < count) continue;
    g_idx.require(false, "entry ", k, " is ", groups[k],
                  ", which is out of range: the groups are 0 to ", count - 1);
  }
}

void read_stored_shape(const SourceTensor& stored, ScaledLayer& layer) {
  stored.expect(stored.type == "I32" ? "I32" : "I64", {2});
  const Tensor shape = stored.load();
  const auto extent = [&](int i) -> int64_t {
    return stored.type == "I32" ? shape.as<int32_t>()[i] : shape.as<int64_t>()[i];
  };
  const int64_t width = layer.codes->shape[1];
  const bool packed = layer.code == Code::kPacked;
  stored.require(extent(0) == layer.rows &&
                     (packed ? extent(1) >= width && extent(1) <= 32 * width : extent(1) == width),
                 "it holds [", extent(0), ", ", extent(1), "], which disagrees with the shape of '",
                 layer.codes->name, "'");
  layer.columns = extent(1);
}

std::string_view format_of(const ScaledLayer& layer) {
  constexpr std::string_view kPacked[] = {"packed-int1", "packed-int2", "packed-int3",
                                          "packed-int4", "packed-int5", "packed-int6",
                                          "packed-int7", "packed-int8"};
  if (layer.code == Code::kPacked) return kPacked[layer.bits - 1];
  if (layer.code == Code::kInt8) return "int8";
  return layer.code == Code::kE4m3 ? "fp8-e4m3" : "fp8-e5m2";
}

// `prefix` ends in a dot.
Conversion scaled_linear(const Settings& settings, const SourceTensor& codes, Code code,
                         const SourceTensor& scales, const std::string& prefix) {
  const Checkpoint& checkpoint = settings.checkpoint;
  codes.require_form(codes.shape.size() == 2 && codes.bytes > 0,
                     "a scaled weight that is not a matrix is not supported");
  ScaledLayer layer{.codes = &codes,
                    .scales = &scales,
                    .zeros = checkpoint.find(prefix + "weight_zero_point"),
                    .g_idx = checkpoint.find(prefix + "weight_g_idx"),
                    .code = code,
                    .rows = codes.shape[0],
                    .columns = codes.shape[1]};
  const SourceTensor* shape = code == Code::kPacked
                                  ? &checkpoint.companion(codes, prefix + "weight_shape")
                                  : checkpoint.find(prefix + "weight_shape");
  Conversion plain{.name = prefix + "weight",
                   .sources = {&codes, &scales, layer.zeros, layer.g_idx, shape}};
  std::erase(plain.sources, nullptr);
  if (shape != nullptr) read_stored_shape(*shape, layer);
  choose_scheme(settings, layer);
  if (layer.zeros != nullptr) check_zeros(layer);
  if (layer.g_idx != nullptr) check_column_groups(layer);
  codes.require(comfy_format(settings, prefix.substr(0, prefix.size() - 1)) != "nvfp4",
                "its mark says nvfp4, but it is ", codes.type);

  plain.shape = {layer.rows, layer.columns};
  plain.dtype = checkpoint.model_dtype(scales.type == "F16" ? ISOBIT_F16 : ISOBIT_BF16);
  plain.format = format_of(layer);
  plain.matrices = {{plain.format, &codes, &scales, layer.zeros, layer.g_idx, layer.bits,
                     layer.block_rows, layer.block_columns}};
  plain.write = [layer](Stage& stage, isobit_dtype dtype) { emit_scaled(stage, layer, dtype); };
  check_bias(checkpoint, plain);
  return plain;
}

}  // namespace

void find_scaled(const Settings& settings, Conversions& found) {
  const Checkpoint& checkpoint = settings.checkpoint;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const std::string& type = tensor.type;
    const bool packed = type == "I32" && name.ends_with(".weight_packed");
    if (!packed && !(name.ends_with(".weight") && is_listed(type, "F8_E4M3 F8_E5M2 I8"))) continue;
    const std::string prefix = name.substr(0, name.rfind('.') + 1);
    const SourceTensor* scales = checkpoint.find(prefix + "weight_scale");
    if (scales == nullptr && type[0] == 'F') scales = checkpoint.find(prefix + "weight_scale_inv");
    if (scales == nullptr) continue;  // LLM.int8's, or else reported as a leftover.
    const Code code = packed              ? Code::kPacked
                      : type == "I8"      ? Code::kInt8
                      : type == "F8_E4M3" ? Code::kE4m3
                                          : Code::kE5m2;
    found.push_back(scaled_linear(settings, tensor, code, *scales, prefix));
  }
}

}  // namespace isobit::tools
