// From a case's tensors to the source of matmul_pack. They have the names that the dequantizing
// operators give them.
#include "harness/binding.h"
#include "operators/gptq/adapters.h"
#include "operators/lut/adapters.h"
#include "operators/matmul/adapters.h"

namespace isobit::tools {
namespace {

// N, for a tensor with `block_bytes` for every 32 inputs. Its last extents must make up one
// output's bytes, unless it is a flat list of bytes or of ggml's blocks.
int64_t outputs_of(const Case& given, const std::string& name, int64_t inputs,
                   int64_t block_bytes) {
  const Tensor& tensor = given.tensor(name);
  const Shape& shape = tensor.shape;
  const int64_t row_bytes = inputs / 32 * block_bytes;
  const size_t rank = shape.size();
  const bool flat =
      rank < 2 || (rank == 2 && (shape[1] == 1 || (shape[1] == block_bytes && block_bytes > 16)));
  const bool by_block = rank > 2 && name == "blocks" && shape.back() == block_bytes;
  const bool rows_fit = flat || shape.back() * (by_block ? shape[rank - 2] : 1) == row_bytes;
  const int64_t outputs = row_bytes > 0 ? tensor.count() / row_bytes : flat ? 0 : shape[0];
  require(tensor.type == "U8" && tensor.count() == outputs * row_bytes && rows_fit, "tensor '",
          name, "' is ", tensor.type, " ", to_string(shape), ", not U8 with ", row_bytes,
          " bytes for each output (K is ", inputs, ")");
  return outputs;
}

void read_lut(Binding& binding, int64_t inputs) {
  const Case& given = binding.given();
  const isobit_lut_format format = lut_format_of(given);
  require(format <= ISOBIT_LUT_TABLE_16, "the product takes tables of 16 entries only");
  binding.set("weight.format", format);
  binding.set("weight.outputs", outputs_of(given, "codes", inputs, 16));
  name_lut_scales(binding);
}

void read_gptq(Binding& binding, int64_t inputs) {
  const Case& given = binding.given();
  const Shape& scales = given.tensor("scales").shape;
  require(scales.size() == 2, "tensor 'scales' is ", to_string(scales), ", not a matrix");
  const int64_t size = given.integer("group_size", -1);
  binding.set("weight.format", ISOBIT_MATMUL_GPTQ).set("weight.outputs", scales[1]);
  binding.set("weight.block_size", size == -1 && scales[0] > 1 ? inputs / scales[0] : size);
  read_gptq_weight(binding.want("gptq"), "gptq");
  require(binding.get("gptq.rows") == inputs, "the weight has ", binding.get("gptq.rows"),
          " inputs, but K is ", inputs);
}

void read_blocks(Binding& binding, int64_t inputs) {
  const Case& given = binding.given();
  isobit_matmul_format format = ISOBIT_MATMUL_MXFP4;
  int64_t block_bytes = 16;
  if (!given.has_tensor("scales")) {
    const Field& types = *description_of("ggml_dequantize").checker().schema()["type"].field;
    const int64_t type = attribute_value(given, "type", types);
    require(ggml_integers_named(given.text("type")) == nullptr, "attribute 'type' is '",
            given.text("type"), "', which `linear` takes but lut_matmul does not");
    format = type == ISOBIT_GGML_Q4_0     ? ISOBIT_MATMUL_GGML_Q4_0
             : type == ISOBIT_GGML_IQ4_NL ? ISOBIT_MATMUL_GGML_IQ4_NL
                                          : ISOBIT_MATMUL_GGML_MXFP4;
    block_bytes = type == ISOBIT_GGML_MXFP4 ? 17 : 18;
  }
  binding.set("weight.format", format).set("weight.block_size", 32).rename("codes", "blocks");
  binding.set("weight.outputs", outputs_of(given, "blocks", inputs, block_bytes));
}

}  // namespace

MatmulSource bind_matmul_source(Frame& frame, int64_t inputs) {
  require_size(inputs, "attribute 'inputs'");
  const Case& given = frame.given();
  Binding binding(frame, "matmul_pack");
  binding.set("weight.inputs", inputs).set("source_inputs", inputs);
  binding.set("first_output", 0).set("first_input", 0);
  (given.has_tensor("qweight")  ? read_gptq
   : given.has_tensor("blocks") ? read_blocks
                                : read_lut)(binding, inputs);
  // The call would not look at the scales of an empty weight, so their shapes are not checked.
  if (binding.read_inputs().get("weight.outputs") == 0) {
    for (const char* name : {"absmax", "absmax_code", "scales"}) {
      if (given.has_tensor(name)) given.expect_elements(name, given.tensor(name).type, 0);
    }
  }
  MatmulSource source{binding.as<isobit_matmul_weight>("weight"),
                      binding.as<isobit_matmul_pack_args>(),
                      binding.as<isobit_gptq_weight>("gptq")};
  source.args.weight = nullptr;  // These two lead into the binding.
  source.args.gptq = nullptr;
  return source;
}

}  // namespace isobit::tools
