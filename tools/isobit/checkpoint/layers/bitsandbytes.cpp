// bitsandbytes checkpoints: NF4 and FP4 with plain or nested scales, and LLM.int8.
#include <bit>
#include <cmath>

#include "checkpoint/layers/steps.h"
#include "files/located.h"
#include "formats/lut_tables.h"
#include "isobit/lut.hpp"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

struct LutLayer {
  isobit_lut_dequantize_args args{};  // For the whole weight, without pointers.
  const SourceTensor* codes = nullptr;
  const SourceTensor* absmax = nullptr;
  const SourceTensor* nested_absmax = nullptr;
  const SourceTensor* nested_table = nullptr;
};

// A piece is whole blocks. With nested scales every size is a power of two, so a piece is whole
// nested blocks too, or lies within one.
void write_layer(const LutLayer& layer, Stage& stage, isobit_dtype dtype) {
  isobit_lut_dequantize_args args = layer.args;
  args.dtype = dtype;
  const int64_t piece = ceil_div(Stage::kPieceElements, args.block_size) * args.block_size;
  const int64_t codes_per_byte = args.format == ISOBIT_LUT_INT8_ROWS ? 1 : 2;
  const auto floats = [&](const char* slot, const SourceTensor& from, int64_t first,
                          int64_t count) {
    return static_cast<const float*>(stage.load(slot, from, 4 * first, 4 * count));
  };
  if (layer.nested_table != nullptr)
    args.nested_table = floats("table", *layer.nested_table, 0, 256);

  for (int64_t done = 0; done < layer.args.count; done += piece) {
    args.count = std::min(piece, layer.args.count - done);
    args.codes = stage.load("codes", *layer.codes, done / codes_per_byte,
                            ceil_div(args.count, codes_per_byte));
    const int64_t first_block = done / args.block_size;
    const int64_t blocks = ceil_div(args.count, args.block_size);
    if (layer.nested_absmax == nullptr) {
      args.absmax = floats("scales", *layer.absmax, first_block, blocks);
    } else {
      args.absmax_codes =
          static_cast<const uint8_t*>(stage.load("scales", *layer.absmax, first_block, blocks));
      args.nested_absmax =
          floats("nested", *layer.nested_absmax, first_block / args.nested_block_size,
                 ceil_div(blocks, args.nested_block_size));
    }
    const int64_t bytes = args.count * numerics::float_bytes(dtype);
    args.out = stage.buffer("out", bytes);
    lut_dequantize(stage.context(), args);
    stage.emit(args.out, bytes);
  }
}

auto writer(const LutLayer& layer) {
  return [layer](Stage& stage, isobit_dtype dtype) { write_layer(layer, stage, dtype); };
}

int64_t power_of_two(const Json& state, const std::string& key, int64_t low, int64_t high) {
  const int64_t value = as_integer(member(state, key), key);
  require(value >= low && value <= high && std::has_single_bit(static_cast<uint64_t>(value)), key,
          " is ", value, ", not a power of two from ", low, " to ", high);
  return value;
}

void parse_state(const Json& state, const std::string& named_type, LutLayer& layer,
                 Conversion& plain) {
  const std::string type = lower_case(as_text(member(state, "quant_type"), "quant_type"));
  require(type == "nf4" || type == "fp4", "quant_type '", type, "' is not supported");
  require(type == named_type, "quant_type is ", type, ", but the tensor's name says ", named_type);
  layer.args.format = type == "nf4" ? ISOBIT_LUT_NF4 : ISOBIT_LUT_FP4;
  plain.format = type == "nf4" ? "nf4" : "fp4";
  layer.args.block_size = power_of_two(state, "blocksize", 32, 4096);

  const std::string& dtype = as_text(member(state, "dtype"), "dtype");
  plain.dtype = dtype_of_torch(dtype);
  require(plain.dtype != 0, "dtype '", dtype, "' is not float32, float16 or bfloat16");
  plain.shape = as_shape(member(state, "shape"));
  layer.args.count = element_count(plain.shape);

  if (find_setting(state, {"nested_blocksize", "nested_offset"}) == nullptr) return;
  layer.args.nested_block_size = power_of_two(state, "nested_blocksize", 1, int64_t{1} << 30);
  const Json& offset = member(state, "nested_offset");
  require(offset.is_number(), "nested_offset is not a finite number");
  layer.args.nested_offset = static_cast<float>(offset.get<double>());
}

// bitsandbytes decodes with its own table whatever quant_map holds, and so do we. A map that is
// far from that table means a file from something else, which we would misread.
void check_quant_map(const SourceTensor& map, isobit_lut_format format) {
  map.expect_elements("F32", 16);
  const Tensor stored = map.load();
  const auto& table = lut::kBuiltinTables.entries[lut::builtin_table(format)];
  for (int code = 0; code < 16; ++code) {
    map.require(std::abs(stored.as<float>()[code] - table[code]) < 0.01F, "entry ", code,
                " is not that of its quant_type's table");
  }
}

Conversion four_bit(const Settings& settings, const SourceTensor& state, size_t marker) {
  const Checkpoint& checkpoint = settings.checkpoint;
  Conversion plain{state.name.substr(0, marker)};
  LutLayer layer;
  const Tensor text = state.load();
  located(state.place(), [&] {
    const Json values = parse_json_object(std::string(text.bytes.begin(), text.bytes.end()));
    parse_state(values, lower_case(state.name.substr(marker + kStateMarker.size())), layer, plain);
    check_known_quant_state(settings, values);
  });
  const auto take = [&](const char* suffix) {
    return plain.sources.emplace_back(&checkpoint.companion(state, plain.name + suffix));
  };

  // The bytes may be stored as a wider type (quant_storage), which rounds their number up.
  layer.codes = take("");
  const int64_t needed = ceil_div(layer.args.count, 2);
  const int64_t spare = layer.codes->bytes - needed;
  layer.codes->require(spare >= 0 && spare * 8 < type_bits(layer.codes->type), "it has ",
                       layer.codes->bytes, " bytes, but the shape ", to_string(plain.shape),
                       " in its quant_state needs ", needed);
  check_quant_map(*take(".quant_map"), layer.args.format);

  const int64_t blocks = ceil_div(layer.args.count, layer.args.block_size);
  const bool nested = layer.args.nested_block_size != 0;
  layer.absmax = take(".absmax");
  layer.absmax->expect_elements(nested ? "U8" : "F32", blocks);
  if (nested) {
    layer.nested_absmax = take(".nested_absmax");
    layer.nested_absmax->expect_elements("F32", ceil_div(blocks, layer.args.nested_block_size));
    layer.nested_table = take(".nested_quant_map");
    layer.nested_table->expect_elements("F32", 256);
  }
  plain.sources.push_back(&state);
  plain.matrices = {{.format = plain.format,
                     .codes = layer.codes,
                     .scales = layer.absmax,
                     .block_columns = layer.args.block_size,
                     .nested_scales = layer.nested_absmax,
                     .nested_table = layer.nested_table,
                     .nested_block_size = layer.args.nested_block_size,
                     .nested_offset = layer.args.nested_offset}};
  plain.write = writer(layer);
  return plain;
}

Conversion int8_rows(const Checkpoint& checkpoint, const SourceTensor& scales,
                     const std::string& prefix) {
  const SourceTensor& weight = checkpoint.companion(scales, prefix + ".weight");
  weight.require_form(weight.type == "I8" && weight.shape.size() == 2,
                      "LLM.int8 needs an I8 matrix");
  scales.expect_elements("F32", weight.shape[0]);
  Conversion plain{
      weight.name, weight.shape, checkpoint.model_dtype(ISOBIT_F16), {&weight, &scales}};
  plain.format = "llm-int8";
  plain.matrices = {{plain.format, &weight, &scales, nullptr, nullptr, 8, 1, weight.shape[1]}};
  if (const SourceTensor* format = checkpoint.find(prefix + ".weight_format")) {
    const Tensor code = format->load();
    format->require(std::ranges::count(code.bytes, 0) == std::ssize(code.bytes),
                    "tiled int8 layouts are not supported, only row order (0)");
    plain.sources.push_back(format);
  }
  plain.write = writer(
      {{.format = ISOBIT_LUT_INT8_ROWS, .block_size = weight.shape[1], .count = weight.bytes},
       &weight,
       &scales});
  return plain;
}

}  // namespace

void find_bitsandbytes(const Settings& settings, Conversions& found) {
  const Checkpoint& checkpoint = settings.checkpoint;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (const size_t marker = name.rfind(kStateMarker); marker != std::string::npos) {
      found.push_back(four_bit(settings, tensor, marker));
    } else if (const auto prefix = without_suffix(name, ".SCB")) {
      found.push_back(int8_rows(checkpoint, tensor, *prefix));
    }
  }
}

}  // namespace isobit::tools
