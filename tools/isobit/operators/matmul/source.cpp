// From a case's tensors to the source of matmul_pack. They have the names that the dequantizing
// operators give them.
#include "base/arguments.h"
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

void require_whole_blocks(int64_t inputs, int64_t block_size) {
  require(block_size > 0 && inputs % block_size == 0, "K is ", inputs,
          ", which is not a multiple of the block size (", block_size, ")");
}

void bind_lut(Frame& frame, MatmulSource& source) {
  const Case& given = frame.given();
  isobit_matmul_weight& weight = source.weight;
  weight.format = lut_format_of(given);
  require(weight.format <= ISOBIT_MATMUL_TABLE_16, "the product takes tables of 16 entries only");
  weight.block_size = given.integer("block_size");
  require(weight.block_size >= 32, "attribute 'block_size' is ", weight.block_size,
          "; it must be a power of two from 32 to 4096");
  require_whole_blocks(weight.inputs, weight.block_size);
  weight.outputs = outputs_of(given, "codes", weight.inputs, 16);
  isobit_lut_dequantize_args scales{};
  bind_lut_scales(frame, weight.outputs * (weight.inputs / weight.block_size), scales);
  source.args = {.codes = frame.input("codes"),
                 .table = frame.input<float>("table"),
                 .absmax = scales.absmax,
                 .absmax_codes = scales.absmax_codes,
                 .nested_table = scales.nested_table,
                 .nested_absmax = scales.nested_absmax,
                 .nested_block_size = scales.nested_block_size,
                 .nested_offset = scales.nested_offset};
}

void bind_gptq(Frame& frame, MatmulSource& source) {
  const isobit_gptq_weight& gptq = source.gptq = bind_gptq_weight(frame);
  require(gptq.rows == source.weight.inputs, "the weight has ", gptq.rows, " inputs, but K is ",
          source.weight.inputs);
  source.weight.format = ISOBIT_MATMUL_GPTQ;
  source.weight.outputs = gptq.columns;
  const bool unstated = gptq.group_size == -1 && gptq.groups > 1;
  source.weight.block_size = unstated ? gptq.rows / gptq.groups : gptq.group_size;
}

void bind_blocks(Frame& frame, MatmulSource& source) {
  const Case& given = frame.given();
  isobit_matmul_weight& weight = source.weight;
  weight.block_size = 32;
  require_whole_blocks(weight.inputs, 32);
  if (given.has_tensor("scales")) {
    weight.format = ISOBIT_MATMUL_MXFP4;
    weight.outputs = outputs_of(given, "blocks", weight.inputs, 16);
    given.expect_elements("scales", given.tensor("scales").type == "F8_E8M0" ? "F8_E8M0" : "U8",
                          weight.outputs * (weight.inputs / 32));
    source.args.scales = frame.input<uint8_t>("scales");
  } else {
    const isobit_ggml_type type = ggml_type_of(given);
    weight.format = type == ISOBIT_GGML_Q4_0     ? ISOBIT_MATMUL_GGML_Q4_0
                    : type == ISOBIT_GGML_IQ4_NL ? ISOBIT_MATMUL_GGML_IQ4_NL
                                                 : ISOBIT_MATMUL_GGML_MXFP4;
    weight.outputs =
        outputs_of(given, "blocks", weight.inputs, type == ISOBIT_GGML_MXFP4 ? 17 : 18);
  }
  source.args.codes = frame.input("blocks");
}

}  // namespace

MatmulSource bind_matmul_source(Frame& frame, int64_t inputs) {
  require_size(inputs, "attribute 'inputs'");
  MatmulSource source{{.inputs = inputs}};
  if (frame.given().has_tensor("qweight")) {
    bind_gptq(frame, source);
  } else if (frame.given().has_tensor("blocks")) {
    bind_blocks(frame, source);
  } else {
    bind_lut(frame, source);
  }
  source.args.source_inputs = inputs;
  return source;
}

}  // namespace isobit::tools
