// Random inputs for the matmul family. Digests depend on every draw here.
#include <algorithm>

#include "base/error.h"
#include "operators/gptq/adapters.h"
#include "operators/lut/adapters.h"
#include "operators/matmul/adapters.h"

namespace isobit::tools {
namespace {

Case make_blocks(Generator& generator, const MatmulSpec& spec, int64_t outputs) {
  const int64_t across = spec.inputs / 32;
  const auto draw_exponents = [&] {
    Tensor exponents = generator.integers("U8", {outputs, across}, 118, 124);
    if (spec.special_values)
      std::ranges::copy(std::array<uint8_t, 3>{0, 1, 255}, exponents.bytes.begin());
    return exponents;
  };
  Case made;
  if (spec.format == "mxfp4") {
    made.tensors["blocks"] = generator.bytes("U8", {outputs, across, 16});
    made.tensors["scales"] = draw_exponents();
    return made;
  }
  const bool is_mxfp4 = spec.format == "ggml-mxfp4";
  made.attributes["type"] = is_mxfp4 ? "mxfp4" : spec.format;
  Tensor scales = is_mxfp4 ? draw_exponents() : generator.normal("F16", {outputs, across}, -7);
  if (spec.special_values && !is_mxfp4) generator.add_special_values(scales, 4 * across);
  const int64_t width = is_mxfp4 ? 1 : 2;
  Tensor& blocks = made.tensors["blocks"] = generator.bytes("U8", {outputs, across * (16 + width)});
  for (int64_t block = 0; block < outputs * across; ++block) {
    std::copy_n(&scales.bytes[block * width], width, &blocks.bytes[block * (16 + width)]);
  }
  return made;
}

// Special values are rare enough to leave most outputs finite.
Case make_weight(Generator& generator, const MatmulSpec& spec) {
  const int64_t outputs = spec.outputs * std::max<int64_t>(spec.experts, 1);
  Case made;
  const char* scales = "absmax";
  if (gptq_format_named(spec.format) != 0) {
    made =
        make_gptq_case(generator, {.format = spec.format,
                                   .rows = spec.inputs,
                                   .columns = outputs,
                                   .group_size = spec.block_size,
                                   .index = spec.act_order ? GptqSpec::kActOrder : GptqSpec::kNone,
                                   .scale_type = spec.scale_type});
    scales = "scales";
  } else if (spec.format == "nf4" || spec.format == "fp4" || spec.format == "table16") {
    made = make_lut_case(generator, {.table = spec.format,
                                     .count = outputs * spec.inputs,
                                     .block_size = spec.block_size,
                                     .nested_block_size = spec.nested ? 16 : 0});
    made.tensors["codes"].shape = {outputs, spec.inputs / 2};
  } else {
    return make_blocks(generator, spec, outputs);
  }
  if (spec.special_values && !spec.nested) {
    Tensor& tensor = made.tensors.at(scales);
    generator.add_special_values(tensor, 2 * tensor.count() / outputs);
  }
  for (const char* unused : {"dtype", "layout", "count"}) made.attributes.erase(unused);
  return made;
}

// Rows in turn: plain, one NaN, one infinity, zeros, tiny, huge, and with every kind of value.
void add_special_rows(Generator& generator, Tensor& x) {
  const int64_t width = x.shape[1];
  const int64_t size = type_bits(x.type) / 8;
  const bool half = x.type == "F16";
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    const int64_t kind = row % 7;
    const int exponent = kind == 4 ? (half ? -18 : -112) : kind == 5 ? (half ? 12 : 118) : 0;
    Tensor values = generator.normal(x.type, {width}, half ? exponent : 0);
    // The generator's range is narrower than these types'.
    for (int64_t k = 0; k < width && !half; ++k) {
      uint16_t& top = values.as<uint16_t>()[(k + 1) * size / 2 - 1];
      top = static_cast<uint16_t>((top & 0x807f) | std::max((top >> 7 & 0xff) + exponent, 0) << 7);
    }
    if (kind == 1 || kind == 2) {
      const uint32_t infinity = half ? 0xfc000000 : 0xff800000;
      const uint32_t bits = (kind == 1 ? 0x7fc10000 : infinity) >> (32 - 8 * size);
      std::memcpy(&values.bytes[generator.between(0, width / 2) * size], &bits, size);
    }
    if (kind == 3) std::ranges::fill(values.bytes, 0);
    if (kind == 6) generator.add_special_values(values, width / 2);
    std::ranges::copy(values.bytes, &x.bytes[row * width * size]);
  }
}

}  // namespace

Case make_matmul_case(Generator& generator, const MatmulSpec& spec) {
  Case made = make_weight(generator, spec);
  made.attributes["op"] = "lut_matmul";
  add_product_inputs(generator, spec, made);
  return made;
}

void add_product_inputs(Generator& generator, const MatmulSpec& spec, Case& made) {
  made.attributes["inputs"] = concat(spec.inputs);
  Tensor& x = made.tensors["x"] =
      generator.normal(spec.x_type, {spec.rows / spec.top_k, spec.inputs + spec.padding});
  if (spec.special_values) add_special_rows(generator, x);
  const std::string& y_type = spec.y_type.empty() ? spec.x_type : spec.y_type;
  if (!spec.y_type.empty()) made.attributes["dtype"] = lower_case(y_type);
  if (spec.padding > 0) {
    made.tensors["y"] = generator.normal(y_type, {spec.rows, spec.outputs + spec.padding});
  }
  if (!spec.bias_type.empty()) {
    made.tensors["bias"] =
        generator.normal(spec.bias_type, {std::max<int64_t>(spec.experts, 1), spec.outputs});
  }
  if (spec.experts > 0) {
    const int64_t beyond = spec.special_values ? 1 : 0;
    made.tensors["expert_ids"] =
        generator.integers("I32", {spec.rows}, -beyond, spec.experts - 1 + beyond);
    made.attributes["experts"] = concat(spec.experts);
    made.attributes["top_k"] = concat(spec.top_k);
  }
}

}  // namespace isobit::tools
