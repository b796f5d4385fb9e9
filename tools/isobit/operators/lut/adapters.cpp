// From a case's tensors to the arguments of lut_dequantize.
#include "operators/lut/adapters.h"

#include "base/arguments.h"
#include "isobit/lut.hpp"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/lut/digests.inc"
};

Invoke bind_lut_dequantize(Frame& frame) {
  const Case& given = frame.given();
  isobit_lut_dequantize_args args{};
  args.format = lut_format_of(given);
  args.dtype = given.float_type("dtype");
  args.block_size = given.integer("block_size");
  require_size(args.block_size, "attribute 'block_size'");
  require(args.block_size > 0, "attribute 'block_size' is 0");

  const int64_t total = given.integer("count");
  require_size(total, "attribute 'count'");
  std::tie(args.first, args.count) = selected_range(given, total);

  const bool is_signed = args.format == ISOBIT_LUT_INT8_ROWS && given.tensor("codes").type == "I8";
  given.expect_elements("codes", is_signed ? "I8" : "U8",
                        args.format >= ISOBIT_LUT_TABLE_256 ? total : ceil_div(total, 2));
  args.codes = frame.input("codes");
  args.table = frame.input<float>("table");
  bind_lut_scales(frame, ceil_div(total, args.block_size), args);
  args.out = frame.output("out", type_name(args.dtype), {args.count});
  return [args](const Context& context, isobit_stream stream) {
    lut_dequantize(context, args, stream);
  };
}

}  // namespace

isobit_lut_format lut_format_of(const Case& given) {
  if (given.has_tensor("table")) {
    const Tensor& table = given.tensor("table");
    require(table.type == "F32" && (table.count() == 16 || table.count() == 256),
            "tensor 'table' is ", table.type, " ", to_string(table.shape),
            ", not 16 or 256 elements of F32");
    return table.count() == 16 ? ISOBIT_LUT_TABLE_16 : ISOBIT_LUT_TABLE_256;
  }
  const std::string name = lower_case(given.text("table"));
  if (name == "nf4") return ISOBIT_LUT_NF4;
  if (name == "fp4") return ISOBIT_LUT_FP4;
  require(name == "int8", "attribute 'table' is '", name, "', not nf4, fp4 or int8");
  return ISOBIT_LUT_INT8_ROWS;
}

void bind_lut_scales(Frame& frame, int64_t blocks, isobit_lut_dequantize_args& args) {
  const Case& given = frame.given();
  if (!given.has_tensor("nested_absmax")) {
    given.expect_elements("absmax", "F32", blocks);
    args.absmax = frame.input<float>("absmax");
    return;
  }
  args.nested_block_size = given.integer("nested_blocksize", 256);
  require_size(args.nested_block_size, "attribute 'nested_blocksize'");
  require(args.nested_block_size > 0, "attribute 'nested_blocksize' is 0");
  // A checkpoint has other names for these two.
  const std::string codes = given.has_tensor("absmax_code") ? "absmax_code" : "absmax";
  given.expect_elements(codes, "U8", blocks);
  const std::string table =
      given.has_tensor("nested_quant_map") && !given.has_tensor("nested_table") ? "nested_quant_map"
                                                                                : "nested_table";
  given.expect_elements(table, "F32", 256);
  given.expect_elements("nested_absmax", "F32", ceil_div(blocks, args.nested_block_size));
  args.absmax_codes = frame.input<uint8_t>(codes);
  args.nested_table = frame.input<float>(table);
  args.nested_absmax = frame.input<float>("nested_absmax");
  args.nested_offset = given.real("nested_offset");
}

void add_lut_adapters(std::vector<Adapter>& list) {
  list.push_back(
      {"lut_dequantize", bind_lut_dequantize, lut_conformance_cases, kDigests, lut_workloads});
  list.push_back(
      {"ggml_dequantize", bind_ggml_dequantize, ggml_conformance_cases, kDigests, ggml_workloads});
  list.push_back({"mxfp4_dequantize", bind_mxfp4_dequantize, mxfp4_conformance_cases, kDigests,
                  mxfp4_workloads});
  list.push_back({"nvfp4_dequantize", bind_nvfp4_dequantize, nvfp4_conformance_cases, kDigests,
                  nvfp4_workloads});
}

}  // namespace isobit::tools
