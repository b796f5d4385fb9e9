// Random inputs for the linear family. Digests depend on every draw here.
#include <algorithm>

#include "base/error.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"
#include "operators/linear/adapters.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

bool is_dense(const MatmulSpec& spec) { return dtype_of(spec.format) != 0; }

void add_int4(Generator& generator, const MatmulSpec& spec, int64_t outputs, int64_t columns,
              Case& made) {
  made.tensors["weight_packed"] = generator.bytes("I32", {outputs, ceil_div(spec.inputs, 8)});
  if (spec.format == "int4-asymmetric") {
    made.tensors["weight_zero_point"] =
        generator.bytes("I32", {ceil_div(outputs, 8), ceil_div(spec.inputs, columns)});
  }
  if (!spec.act_order) return;
  std::vector<int32_t> g_idx(spec.inputs);
  for (int64_t k = 0; k < spec.inputs; ++k) {
    g_idx[k] = static_cast<int32_t>(k / columns);
    std::swap(g_idx[k], g_idx[generator.between(0, k)]);
  }
  made.tensors["weight_g_idx"] = Tensor::of("I32", {spec.inputs}, g_idx);
}

// Special values are rare enough to leave most outputs finite.
Case make_scaled(Generator& generator, const MatmulSpec& spec, int64_t outputs) {
  const int64_t columns = spec.block_size == -1 ? spec.inputs : spec.block_size;
  const int64_t across = ceil_div(spec.inputs, columns);
  Case made{{{"scale_rows", concat(spec.block_rows)}, {"scale_columns", concat(columns)}}};
  Tensor& scales = made.tensors["weight_scale"] =
      generator.normal(spec.scale_type, {ceil_div(outputs, spec.block_rows), across}, -7);
  if (spec.special_values) generator.add_special_values(scales, 3 * across);
  if (spec.format.starts_with("int4")) {
    add_int4(generator, spec, outputs, columns, made);
    return made;
  }
  Tensor& weight = made.tensors["weight"] =
      generator.bytes(spec.format == "fp8" ? "F8_E4M3" : "I8", {outputs, spec.inputs});
  if (spec.format == "int8") return made;
  for (uint8_t& code : weight.bytes) code -= (code & 0x7f) == 0x7f ? 1 : 0;  // Those are NaNs.
  if (spec.special_values) weight.bytes.back() = 0xff;
  return made;
}

Case make_dense(Generator& generator, const MatmulSpec& spec, int64_t outputs) {
  // The special rows of x serve as special outputs too.
  Case rows;
  add_product_inputs(generator,
                     {.rows = outputs,
                      .inputs = spec.inputs,
                      .x_type = type_name(dtype_of(spec.format)),
                      .special_values = spec.special_values},
                     rows);
  Case made;
  made.tensors["weight"] = std::move(rows.tensors.at("x"));
  return made;
}

// Rows in turn: all large; the same, with sums that rise and then cancel; one large value among
// small ones, which a unit that aligns its products would drop; three such, with any signs.
std::vector<float> hard_rows(Generator& generator, int64_t rows, int64_t inputs, int64_t peak) {
  std::vector<float> values;
  for (int64_t i = 0; i < rows * inputs; ++i) {
    const int64_t kind = i / inputs % 4;
    const int64_t k = i % inputs % 128;
    const bool large = kind < 2 || (kind == 2 ? k == i / inputs / 4 % 2 * 127 : k % 43 == 5);
    const int64_t size =
        large ? generator.between(peak - peak / 16, peak) : generator.between(0, 1 + peak / 2000);
    const bool negative = kind == 1 ? k >= 64 : kind == 3 && !large && generator.between(0, 1) == 1;
    values.push_back(static_cast<float>(negative ? -size : size));
  }
  return values;
}

}  // namespace

Case make_linear_case(Generator& generator, const MatmulSpec& spec) {
  const int64_t outputs = spec.outputs * std::max<int64_t>(spec.experts, 1);
  Case made;
  if (is_dense(spec) || spec.format == "fp8" || spec.format.starts_with("int")) {
    made = (is_dense(spec) ? make_dense : make_scaled)(generator, spec, outputs);
    add_product_inputs(generator, spec, made);
  } else if (const GgmlIntegers* kind = ggml_integers_named(spec.format)) {
    made.attributes["type"] = spec.format;
    made.tensors["blocks"] =
        make_ggml_integers(generator, *kind, outputs, spec.inputs,
                           spec.special_values ? 6 * spec.inputs / kind->values : 0);
    add_product_inputs(generator, spec, made);
  } else {
    made = make_matmul_case(generator, spec);
  }
  made.attributes["op"] = "linear";
  return made;
}

Case make_case_on_bound(Generator& generator, const MatmulSpec& spec) {
  Case made = make_linear_case(generator, spec);
  const int64_t peak = spec.format == "f32" ? 4095 : spec.format == "int8" ? 127 : 7;
  const std::vector<float> x = hard_rows(generator, spec.rows, spec.inputs, 4095);
  const std::vector<float> weight = hard_rows(generator, spec.outputs, spec.inputs, peak);
  made.tensors["x"] = Tensor::of("F32", {spec.rows, spec.inputs}, x);
  Tensor& stored = made.tensors.at(spec.format == "int4" ? "weight_packed" : "weight");
  std::ranges::fill(stored.bytes, 0);
  for (size_t i = 0; i < weight.size(); ++i) {
    const int whole = static_cast<int>(weight[i]);
    if (spec.format == "f32") stored.as<float>()[i] = weight[i];
    if (spec.format == "int8") stored.bytes[i] = static_cast<uint8_t>(whole);
    if (spec.format == "int4") stored.bytes[i / 2] |= (whole + 8) << (i % 2 * 4);
  }
  return made;
}

// Outputs in turn: one sign throughout; codes that nearly cancel their offset; one large value,
// past where the grid has odd integers; and a multiplier that is tiny beside its offset.
Case make_offsets_on_bound(Generator& generator, int64_t outputs) {
  Case made = make_linear_case(
      generator, {.format = "q5_1", .rows = 8, .outputs = outputs, .inputs = 128, .x_type = "F32"});
  made.tensors["x"] = Tensor::of("F32", {8, 128}, hard_rows(generator, 8, 128, 4095));
  for (int64_t i = 0; i < 4 * outputs; ++i) {
    uint8_t* block = &made.tensors.at("blocks").bytes[24 * i];
    const auto size = static_cast<float>(generator.between(1024, 2047));
    const float scales[] = {size / 1024, size / 31, i % 4 == 0 ? size : 1, size / 8192};
    const float offsets[] = {size / 64 + 1500, -size, -size / 8, i % 4 == 0 ? size : 0};
    const int64_t kind = i / 4 % 4;
    store_unaligned(block, 0, numerics::F16::round(scales[kind]));
    store_unaligned(block, 1, numerics::F16::round(offsets[kind]));
    if (kind == 1) std::fill_n(block + 4, 19, 0xff);
    if (kind == 2) std::fill_n(block + 4, 19, 0);
  }
  return made;
}

Recipe linear_recipe(const std::string& op, MatmulSpec spec) {
  if (is_dense(spec) || ggml_integers_named(spec.format) != nullptr) spec.block_size = 0;
  const bool multiplies = op == "linear" || op == "linear_finish";
  const std::string name =
      multiplies ? product_name(spec)
                 : concat(packing_name(spec), spec.experts > 0 ? concat("-of", spec.experts) : "",
                          spec.y_type.empty() ? "" : "-to" + lower_case(spec.y_type));
  return {concat(op, "/", name), [=](Generator& generator) {
            Case made = make_linear_case(generator, spec);
            if (!multiplies) made.tensors.erase("x");
            if (!multiplies) made.tensors.erase("expert_ids");
            return made;
          }};
}

Recipe rounding_recipe(const MatmulSpec& spec) {
  return {concat("linear_round/", lower_case(spec.x_type), "-", spec.rows, "x", spec.inputs,
                 spec.padding > 0 ? concat("-padded", spec.padding) : "",
                 spec.special_values ? "-special" : ""),
          [=](Generator& generator) {
            Case made;
            add_product_inputs(generator, spec, made);
            made.tensors.erase("y");
            return made;
          }};
}

Recipe at_high_precision(const Recipe& standard) {
  return extended(standard, "-high", {{"precision", "high"}});
}

Recipe in_shards(const Recipe& whole, int shards) {
  return extended(whole, concat("-shards", shards), {{"shards", concat(shards)}});
}

}  // namespace isobit::tools
