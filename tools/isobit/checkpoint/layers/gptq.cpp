// GPTQ and AWQ checkpoints. A layer's shapes give its packing, its bits and its number of groups;
// the config adds only what shapes cannot tell.
#include "isobit/gptq.hpp"

#include <algorithm>
#include <bit>

#include "checkpoint/layers/steps.h"
#include "checkpoint/layers/zero_statistics.h"
#include "checkpoint/settings/gptq_config.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

using Configs = std::vector<GptqConfig>;
using Family = GptqConfig::Family;

// Every packing starts a new word at each multiple of this many columns.
constexpr int64_t kWholeWords = 32;
// A slab of columns is read in as many runs as the tensors have rows, so slabs are wide.
constexpr int64_t kSlabBytes = 32 << 20;

struct GptqLayer {
  const SourceTensor* qweight;
  const SourceTensor* qzeros;
  const SourceTensor* scales;
  const SourceTensor* g_idx;    // Null if there is none.
  isobit_gptq_weight weight{};  // Without pointers.
};

int64_t whole_words(int64_t columns) {
  return std::max(kWholeWords, columns / kWholeWords * kWholeWords);
}

// Columns [first, first + count) of the layer, as a weight of their own.
isobit_gptq_weight load_slab(const GptqLayer& layer, Stage& stage, int64_t first, int64_t count) {
  const auto load = [&](const char* slot, const SourceTensor& tensor) {
    const int64_t row_bytes = tensor.bytes / tensor.shape[0];
    const int64_t column_bits = 8 * row_bytes / layer.weight.columns;
    return stage.load_rows(slot, tensor, first * column_bits / 8, count * column_bits / 8,
                           tensor.shape[0], row_bytes);
  };
  isobit_gptq_weight slab = layer.weight;
  slab.columns = count;
  slab.qweight = load("codes", *layer.qweight);
  slab.qzeros = load("zeros", *layer.qzeros);
  slab.scales = load("scales", *layer.scales);
  return slab;
}

GptqPlan make_plan(const GptqLayer& layer, Stage& stage) {
  isobit_gptq_weight weight = layer.weight;
  if (layer.g_idx != nullptr) {
    weight.g_idx = static_cast<const int32_t*>(stage.load("g_idx", *layer.g_idx));
  }
  const int64_t bytes = gptq_plan_bytes(weight);
  return {stage.context(), weight, bytes == 0 ? nullptr : stage.buffer("plan", bytes), bytes};
}

void write_gptq_layer(const GptqLayer& layer, Stage& stage, isobit_dtype dtype) {
  const int64_t rows = layer.weight.rows;
  const int64_t columns = layer.weight.columns;
  const int64_t stored_bytes = layer.qweight->bytes + layer.qzeros->bytes + layer.scales->bytes;
  const int64_t slab_columns = whole_words(kSlabBytes / ceil_div(stored_bytes, columns));
  const int64_t piece_columns = whole_words(Stage::kPieceElements / rows);
  const GptqPlan plan = make_plan(layer, stage);
  isobit_gptq_dequantize_args args{
      .plan = plan.get(), .layout = ISOBIT_GPTQ_NK, .dtype = dtype, .row_count = rows};
  for (int64_t done = 0; done < columns; done += slab_columns) {
    const isobit_gptq_weight slab =
        load_slab(layer, stage, done, std::min(slab_columns, columns - done));
    for (args.first_column = 0; args.first_column < slab.columns;
         args.first_column += piece_columns) {
      args.column_count = std::min(piece_columns, slab.columns - args.first_column);
      const int64_t bytes = args.column_count * rows * numerics::float_bytes(dtype);
      args.out = stage.buffer("out", bytes);
      gptq_dequantize(stage.context(), slab, args);
      stage.emit(args.out, bytes);
    }
  }
}

void require_matrix(const SourceTensor& tensor, bool right_type, const char* wanted) {
  tensor.require_form(right_type && tensor.shape.size() == 2 && tensor.bytes > 0,
                      "GPTQ and AWQ need a matrix of ", wanted,
                      " here; other layouts are not supported");
}

// Sets all but the group size and the zero-point convention.
void read_shapes(GptqLayer& layer) {
  const SourceTensor& qweight = *layer.qweight;
  const SourceTensor& qzeros = *layer.qzeros;
  const SourceTensor& scales = *layer.scales;
  require_matrix(qweight, qweight.type == "I32", "I32");
  require_matrix(qzeros, qzeros.type == "I32", "I32");
  require_matrix(scales, scales.type == "F16" || scales.type == "BF16" || scales.type == "F32",
                 "F16, BF16 or F32");
  isobit_gptq_weight& weight = layer.weight;
  weight.scale_dtype = dtype_of(scales.type);
  weight.groups = scales.shape[0];
  weight.columns = scales.shape[1];

  const bool awq = 8 * qweight.shape[1] == weight.columns;
  const std::string grid = to_string(scales.shape);
  qweight.require_form(awq || qweight.shape[1] == weight.columns,
                       "that disagrees with the shape of '", scales.name, "', ", grid,
                       "; layouts other than GPTQ's and AWQ's gemm are not supported");
  const int64_t bits = 32 * qzeros.shape[1] / weight.columns;
  qzeros.require_form(qzeros.shape[0] == weight.groups &&
                          bits * weight.columns == 32 * qzeros.shape[1] &&
                          (bits == 4 || (!awq && (bits == 2 || bits == 3 || bits == 8))),
                      "that disagrees with the shape of '", scales.name, "', ", grid, ", at ",
                      awq ? "AWQ's 4 bits" : "each supported width (2, 3, 4 and 8 bits)");
  qweight.require_form(awq || 32 * qweight.shape[0] % bits == 0, "that is not a whole number of ",
                       bits, "-bit rows");
  weight.format = awq ? ISOBIT_GPTQ_AWQ : ISOBIT_GPTQ_V1;
  weight.bits = static_cast<int32_t>(bits);
  weight.rows = awq ? qweight.shape[0] : 32 * qweight.shape[0] / bits;
}

// The first that does not name the other family.
const GptqConfig& config_for(const GptqLayer& layer, const Configs& configs) {
  const bool awq = layer.weight.format == ISOBIT_GPTQ_AWQ;
  const auto found = std::ranges::find_if(configs, [&](const GptqConfig& config) {
    return config.family != (awq ? Family::kGptq : Family::kAwq);
  });
  layer.qweight->require_form(found != configs.end(), "that is ", awq ? "AWQ" : "GPTQ",
                              "'s layout, and ", configs[0].place, " says ", awq ? "GPTQ" : "AWQ");
  return *found;
}

bool gives_groups(const GptqLayer& layer, int64_t group_size) {
  return group_size > 0 && (layer.weight.rows - 1) / group_size + 1 == layer.weight.groups;
}

// With no g_idx to count the rows, a qzeros of the wrong width would pass for other bits and other
// rows. So some config must confirm one or the other.
void check_rows_are_confirmed(const GptqLayer& layer, const Configs& configs) {
  bool any_bits = false;
  bool confirmed = false;
  for (const GptqConfig& config : configs) {
    any_bits = any_bits || !config.bits.empty();
    confirmed = confirmed || config.bits.contains(layer.weight.bits) ||
                std::ranges::any_of(config.group_sizes,
                                    [&](int64_t size) { return gives_groups(layer, size); });
  }
  layer.qzeros->require_form(confirmed || !any_bits, "that means ", layer.weight.bits,
                             " bits, which disagrees with the config");
}

// A partial last group lets several sizes give the same number of groups.
int64_t group_size_of(const GptqLayer& layer, const Configs& configs) {
  const int64_t rows = layer.weight.rows;
  const int64_t groups = layer.weight.groups;
  if (groups == 1) return rows;
  const auto fits = [&](int64_t size) { return gives_groups(layer, size); };
  for (const GptqConfig& config : configs) {
    const auto count = std::ranges::count_if(config.group_sizes, fits);
    layer.scales->require(count <= 1, "more than one group size in ", config.place, " puts ", rows,
                          " rows in ", groups, " groups");
    if (count == 1) return *std::ranges::find_if(config.group_sizes, fits);
  }
  // Equal groups, unless a power of two with a partial last group would do as well.
  const int64_t even = rows / groups;
  const auto usual = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(even)));
  layer.scales->require(rows % groups == 0 && (usual == even || !fits(usual)), "its shape ",
                        to_string(layer.scales->shape), " does not settle the group size of ", rows,
                        " rows, and no config gives one that fits");
  return even;
}

void check_g_idx(const GptqLayer& layer) {
  const isobit_gptq_weight& weight = layer.weight;
  layer.g_idx->expect("I32", {weight.rows});
  const Tensor loaded = layer.g_idx->load();
  for (int64_t k = 0; k < weight.rows; ++k) {
    const int32_t group = loaded.as<int32_t>()[k];
    if (weight.format != ISOBIT_GPTQ_AWQ && group >= 0 && group < weight.groups) continue;
    layer.g_idx->require(group >= 0 && group < weight.groups, "entry ", k, " is ", group,
                         ", which is out of range: the groups are 0 to ", weight.groups - 1);
    layer.g_idx->require(weight.format != ISOBIT_GPTQ_AWQ || group == k / weight.group_size,
                         "act-order is not supported for AWQ");
  }
}

std::string_view format_name(isobit_gptq_format format) {
  if (format == ISOBIT_GPTQ_AWQ) return "awq";
  if (format == ISOBIT_GPTQ_V2) return "gptq-v2";
  return format == ISOBIT_GPTQ_V1 ? "gptq-v1" : "gptq-v1-gptqmodel";
}

// `prefix` ends in a dot.
Conversion gptq_linear(const Settings& settings, const SourceTensor& qweight,
                       const std::string& prefix, const Configs& configs,
                       ZeroStatistics& statistics) {
  const Checkpoint& checkpoint = settings.checkpoint;
  const FormatOptions& options = settings.options;
  GptqLayer layer{&qweight, &checkpoint.companion(qweight, prefix + "qzeros"),
                  &checkpoint.companion(qweight, prefix + "scales"),
                  checkpoint.find(prefix + "g_idx")};
  read_shapes(layer);
  isobit_gptq_weight& weight = layer.weight;
  const GptqConfig& config = config_for(layer, configs);
  const bool awq = weight.format == ISOBIT_GPTQ_AWQ;
  if (!awq) weight.format = options.gptq_zeros != 0 ? options.gptq_zeros : config.zeros;
  if (!awq && layer.g_idx == nullptr) {
    qweight.require(!config.needs_g_idx || weight.groups == 1, config.place,
                    " sets desc_act, but the companion tensor '", prefix, "g_idx' is missing");
    check_rows_are_confirmed(layer, configs);
  }
  if (awq || layer.g_idx == nullptr) weight.group_size = group_size_of(layer, configs);

  Conversion plain{prefix + "weight",
                   {weight.columns, weight.rows},
                   weight.scale_dtype,
                   {layer.qweight, layer.qzeros, layer.scales}};
  if (layer.g_idx != nullptr) {
    check_g_idx(layer);
    plain.sources.push_back(layer.g_idx);
    if (awq) layer.g_idx = nullptr;
  }
  // GPTQModel stores an embedding with its tokens as inputs, unlike the layers of other tools.
  qweight.require(
      !is_listed(prefix, "*embed_tokens. *word_embeddings. *wte.") || weight.columns > weight.rows,
      "an embedding that is stored by column is not supported");
  if (!awq) statistics.add(*layer.qzeros, weight.bits, weight.format == ISOBIT_GPTQ_V2);
  plain.format = format_name(weight.format);
  plain.matrices = {{plain.format, layer.qweight, layer.scales, layer.qzeros, layer.g_idx,
                     weight.bits, 1, weight.group_size}};
  plain.write = [layer](Stage& stage, isobit_dtype dtype) {
    write_gptq_layer(layer, stage, dtype);
  };
  return plain;
}

}  // namespace

void find_gptq(const Settings& settings, Conversions& found) {
  std::optional<Configs> configs;
  ZeroStatistics statistics;
  for (const auto& [name, tensor] : settings.checkpoint.tensors()) {
    const auto prefix = without_suffix(name, ".qweight");
    if (!prefix) continue;
    if (!configs) configs = read_gptq_configs(settings);
    found.push_back(gptq_linear(settings, tensor, *prefix + ".", *configs, statistics));
  }
  if (const std::string doubt = statistics.contradiction(); !doubt.empty())
    settings.warn("zeros", doubt);
}

}  // namespace isobit::tools
