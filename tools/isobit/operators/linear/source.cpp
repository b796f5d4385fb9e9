// From a case's tensors to the source of linear_pack.
#include <algorithm>

#include "base/arguments.h"
#include "numerics/indexing.h"
#include "operators/linear/adapters.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

int64_t rows_of(const Case& given, const std::string& name, int64_t width) {
  given.expect(name, given.tensor(name).type, {-1, width});
  return given.tensor(name).shape[0];
}

int64_t inputs_of(const Case& given) {
  const char* name = given.has_tensor("x") ? "x" : "weight";
  if (given.has_attribute("inputs") || !given.has_tensor(name)) return given.integer("inputs");
  rows_of(given, name, -1);
  return given.tensor(name).shape[1];
}

void bind_scales(Frame& frame, LinearSource& source) {
  const Case& given = frame.given();
  isobit_linear_weight& weight = source.weight;
  const int64_t rows = source.args.block_rows = given.integer("scale_rows", 1);
  const int64_t columns = given.integer("scale_columns", std::max<int64_t>(weight.inputs, 1));
  require_within(rows, 1, kMaxElements, "attribute 'scale_rows'");
  require_within(columns, 1, kMaxElements, "attribute 'scale_columns'");
  weight.block_size = columns >= weight.inputs ? -1 : columns;
  source.args.scale_dtype = given.float_type_of("weight_scale");
  const int64_t across = ceil_div(weight.inputs, columns);
  given.expect("weight_scale", given.tensor("weight_scale").type,
               {ceil_div(weight.outputs, rows), across});
  source.args.block_scales = frame.input("weight_scale");
  if (weight.format == ISOBIT_LINEAR_INT4_ASYMMETRIC) {
    given.expect("weight_zero_point", "I32", {ceil_div(weight.outputs, 8), across});
    source.args.zero_points = frame.input<int32_t>("weight_zero_point");
  }
}

void bind_plain(Frame& frame, LinearSource& source) {
  const Case& given = frame.given();
  source.weight.outputs = rows_of(given, "weight", source.weight.inputs);
  source.args.values = frame.input("weight");
  const std::string& type = given.tensor("weight").type;
  if (type == "F8_E4M3" || type == "I8") {
    source.weight.format = type == "I8" ? ISOBIT_LINEAR_INT8 : ISOBIT_LINEAR_FP8;
    return bind_scales(frame, source);
  }
  source.weight.format = ISOBIT_LINEAR_DENSE;
  source.args.values_dtype = given.float_type_of("weight");
  require(!given.has_tensor("weight_scale"), "tensor 'weight' is ", type,
          ", which takes no 'weight_scale'");
}

void bind_int4(Frame& frame, LinearSource& source) {
  const Case& given = frame.given();
  given.expect("weight_packed", "I32", {-1, ceil_div(source.weight.inputs, 8)});
  source.weight.outputs = given.tensor("weight_packed").shape[0];
  source.weight.format =
      given.has_tensor("weight_zero_point") ? ISOBIT_LINEAR_INT4_ASYMMETRIC : ISOBIT_LINEAR_INT4;
  source.args.values = frame.input("weight_packed");
  if (given.has_tensor("weight_g_idx")) given.expect("weight_g_idx", "I32", {source.weight.inputs});
  source.args.g_idx = frame.input<int32_t>("weight_g_idx");
  bind_scales(frame, source);
}

// As rows of blocks, or as one list of them.
void bind_ggml_integers(Frame& frame, const GgmlIntegers& kind, LinearSource& source) {
  isobit_linear_weight& weight = source.weight;
  weight.format = ISOBIT_LINEAR_GGML_Q4_1 + (kind.type - ISOBIT_GGML_Q4_1);
  weight.block_size = kind.values;
  linear_packed_bytes(weight);  // Checks K.
  const Tensor& blocks = frame.given().tensor("blocks");
  const int64_t row_bytes = weight.inputs / kind.values * kind.bytes;
  const bool flat = blocks.shape.size() < 2;
  weight.outputs = !flat ? blocks.shape[0] : row_bytes == 0 ? 0 : blocks.count() / row_bytes;
  frame.given().expect("blocks", "U8",
                       flat ? Shape{weight.outputs * row_bytes} : Shape{-1, row_bytes});
  source.args.codes = frame.input("blocks");
}

void bind_blocks(Frame& frame, LinearSource& source) {
  if (frame.given().has_tensor("blocks") && frame.given().has_attribute("type")) {
    const GgmlIntegers* kind = ggml_integers_named(frame.given().text("type"));
    if (kind != nullptr) return bind_ggml_integers(frame, *kind, source);
  }
  const auto [weight, args, gptq] = bind_matmul_source(frame, source.weight.inputs);
  source.weight.format = weight.format;
  source.weight.outputs = weight.outputs;
  source.weight.block_size = weight.block_size;
  source.gptq = gptq;
  source.args = {.codes = args.codes,
                 .scales = args.scales,
                 .table = args.table,
                 .absmax = args.absmax,
                 .absmax_codes = args.absmax_codes,
                 .nested_table = args.nested_table,
                 .nested_absmax = args.nested_absmax,
                 .nested_block_size = args.nested_block_size,
                 .nested_offset = args.nested_offset};
}

bool has_act_order(const Case& given) {
  return std::ranges::any_of(std::array{"g_idx", "weight_g_idx"}, [&](const char* name) {
    return given.has_tensor(name) && !std::ranges::is_sorted(given.tensor(name).as<int32_t>());
  });
}

}  // namespace

LinearSource bind_linear_source(Frame& frame) {
  const Case& given = frame.given();
  LinearSource source{{.inputs = inputs_of(given)}};
  isobit_linear_weight& weight = source.weight;
  require_size(weight.inputs, "attribute 'inputs'");
  require(std::ranges::any_of(std::array{"weight", "weight_packed", "codes", "qweight", "blocks"},
                              [&](const char* name) { return given.has_tensor(name); }),
          "tensor 'weight' is missing");
  (given.has_tensor("weight")          ? bind_plain
   : given.has_tensor("weight_packed") ? bind_int4
                                       : bind_blocks)(frame, source);
  source.args.source_inputs = weight.inputs;
  weight.precision = precision_of(given);
  weight.reordered = has_act_order(given) ? 1 : 0;
  weight.experts = experts_of(given);
  require(weight.outputs % source.matrices() == 0, "the weight's ", weight.outputs,
          " outputs do not divide among ", weight.experts, " experts");
  source.expert_outputs = weight.outputs / source.matrices();
  std::tie(source.args.first_output, weight.outputs) =
      selected_range(given, source.expert_outputs, "output_");
  return source;
}

isobit_precision precision_of(const Case& given) {
  const std::string text = given.has_attribute("precision") ? given.text("precision") : "standard";
  require(text == "standard" || text == "high", "attribute 'precision' is '", text,
          "', not standard or high");
  return text == "high" ? ISOBIT_PRECISION_HIGH : ISOBIT_PRECISION_STANDARD;
}

void LinearSource::pack(const Context& context, isobit_stream stream) const {
  isobit_linear_pack_args each = args;
  if (weight.format == ISOBIT_LINEAR_GPTQ) each.gptq = &gptq;
  for (; each.expert < matrices(); ++each.expert, each.first_output += expert_outputs) {
    linear_pack(context, weight, each, stream);
    if (each.own_steps != nullptr) each.own_steps += weight.outputs;
    if (each.steps != nullptr) each.steps += weight.outputs;
  }
}

const void* LinearSource::packed_in(Frame& frame) {
  args.packed_bytes = linear_packed_bytes(weight);
  args.packed = aligned_storage(frame, "packed", args.packed_bytes);
  pack(frame.context(), frame.machine().stream());
  return args.packed;
}

void* aligned_storage(Frame& frame, const std::string& name, int64_t bytes) {
  const int64_t skew = -frame.given().integer("misalign", 0) & 15;
  return static_cast<uint8_t*>(frame.storage(name, skew + bytes)) + skew;
}

}  // namespace isobit::tools
