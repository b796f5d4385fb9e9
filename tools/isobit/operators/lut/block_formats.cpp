// From a case's tensors to the arguments of ggml_dequantize, mxfp4_dequantize and nvfp4_dequantize.
#include "base/error.h"
#include "isobit/lut.hpp"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

// One-byte scales come as U8 or under their own type.
void expect_scales(const Case& given, const std::string& own_type, const Shape& shape) {
  given.expect("scales", given.tensor("scales").type == own_type ? own_type : "U8", shape);
}

}  // namespace

isobit_ggml_type ggml_type_of(const Case& given) {
  const std::string type = lower_case(given.text("type"));
  if (type == "q4_0") return ISOBIT_GGML_Q4_0;
  if (type == "iq4_nl") return ISOBIT_GGML_IQ4_NL;
  require(type == "mxfp4", "attribute 'type' is '", type, "', not q4_0, iq4_nl or mxfp4");
  return ISOBIT_GGML_MXFP4;
}

Invoke bind_ggml_dequantize(Frame& frame) {
  const Case& given = frame.given();
  isobit_ggml_dequantize_args args{.type = ggml_type_of(given), .dtype = given.float_type("dtype")};
  const Tensor& blocks = given.tensor("blocks");
  const int64_t block_bytes = args.type == ISOBIT_GGML_MXFP4 ? 17 : 18;
  require(blocks.type == "U8" && blocks.count() % block_bytes == 0, "tensor 'blocks' is ",
          blocks.type, " ", to_string(blocks.shape), ", not U8 in whole blocks of ", block_bytes,
          " bytes");
  std::tie(args.first, args.count) = selected_range(given, blocks.count() / block_bytes * 32);
  args.blocks = frame.input("blocks");
  args.out = frame.output("out", type_name(args.dtype), {args.count});
  return [args](const Context& on, isobit_stream stream) { ggml_dequantize(on, args, stream); };
}

Invoke bind_mxfp4_dequantize(Frame& frame) {
  const Case& given = frame.given();
  given.expect("blocks", "U8", {-1, -1, -1, 16});
  const Shape& shape = given.tensor("blocks").shape;
  expect_scales(given, "F8_E8M0", {shape[0], shape[1], shape[2]});
  isobit_mxfp4_dequantize_args args{.dtype = given.float_type("dtype"),
                                    .transpose = given.integer("transpose", 0) != 0 ? 1 : 0,
                                    .codes = frame.input("blocks"),
                                    .scales = frame.input<uint8_t>("scales"),
                                    .matrices = shape[0],
                                    .rows = shape[1],
                                    .columns = shape[2] * 32};
  Shape plain{args.matrices, args.rows, args.columns};
  if (args.transpose != 0) std::swap(plain[1], plain[2]);
  args.out = frame.output("out", type_name(args.dtype), plain);
  return [args](const Context& on, isobit_stream stream) { mxfp4_dequantize(on, args, stream); };
}

Invoke bind_nvfp4_dequantize(Frame& frame) {
  const Case& given = frame.given();
  const std::string scaling = lower_case(given.text("scaling"));
  require(scaling == "multiply" || scaling == "divide", "attribute 'scaling' is '", scaling,
          "', not multiply or divide");
  const Tensor& scales = given.tensor("scales");
  expect_scales(given, "F8_E4M3", scales.shape);
  given.expect_elements("codes", "U8", scales.count() * 8);
  given.expect_elements("tensor_scale", "F32", 1);
  isobit_nvfp4_dequantize_args args{
      .scaling = scaling == "divide" ? ISOBIT_NVFP4_DIVIDE : ISOBIT_NVFP4_MULTIPLY,
      .dtype = given.float_type("dtype"),
      .codes = frame.input("codes"),
      .scales = frame.input<uint8_t>("scales"),
      .tensor_scale = frame.input<float>("tensor_scale")};
  std::tie(args.first, args.count) = selected_range(given, scales.count() * 16);
  args.out = frame.output("out", type_name(args.dtype), {args.count});
  return [args](const Context& on, isobit_stream stream) { nvfp4_dequantize(on, args, stream); };
}

}  // namespace isobit::tools
