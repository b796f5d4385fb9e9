// The arguments of the LUT family.
#include "runtime/description.h"

#include "formats/ggml_description.h"
#include "formats/lut_scales.h"
#include "ops/lut/operators.h"

namespace isobit {
namespace {

// out[j] is element first + j of the flattened tensor.
template <class Args>
void describe_range(Layout& d) {
  d.dtype(FIELD(dtype));
  d.count(FIELD(first));
  d.extent(FIELD(count));
  d.output(FIELD(out), "dtype", "*count");
}

void describe_tables(Description& d) {
  using Args = isobit_lut_dequantize_args;
  d.choice(FIELD(format), {{"nf4", ISOBIT_LUT_NF4},
                           {"fp4", ISOBIT_LUT_FP4},
                           {"table_16", ISOBIT_LUT_TABLE_16},
                           {"table_256", ISOBIT_LUT_TABLE_256},
                           {"int8_rows", ISOBIT_LUT_INT8_ROWS}});
  d.reserved(FIELD(reserved));
  describe_range<Args>(d);

  d.number(FIELD(block_size));
  d.rule("format == 'int8_rows' or block_size >= 32 and 4096 % block_size == 0",
         "block_size is {block_size}; it must be a power of two from 32 to 4096");
  d.rule("block_size > 0", "block_size is {block_size}; for int8 rows it is the number of columns")
      .if_work();
  d.rule("format != 'int8_rows' or not absmax_codes",
         "absmax_codes is set, but int8 rows have plain scales");

  const std::string per_byte = "(1 if format >= 'table_256' else 2)";
  d.input(FIELD(codes), "any", concat("ceil_div(first + count, ", per_byte, ")"))
      .flat()
      .read_from(concat("first // ", per_byte));
  const std::string has_table = "format == 'table_16' or format == 'table_256'";
  d.input(FIELD(table), "f32", "16 if format == 'table_16' else 256").flat().only_when(has_table);
  d.rule(concat(has_table, " or not table"), "table is set, but format names a built-in one")
      .if_work();
  lut::describe_scales<Args>(d, "count", "first // block_size",
                             "ceil_div(first + count, block_size)");
}

void describe_ggml(Description& d) {
  using Args = isobit_ggml_dequantize_args;
  d.choice(FIELD(type), {{"q4_0", ISOBIT_GGML_Q4_0},
                         {"iq4_nl", ISOBIT_GGML_IQ4_NL},
                         {"mxfp4", ISOBIT_GGML_MXFP4},
                         {"q4_1", ISOBIT_GGML_Q4_1},
                         {"q5_0", ISOBIT_GGML_Q5_0},
                         {"q5_1", ISOBIT_GGML_Q5_1},
                         {"q8_0", ISOBIT_GGML_Q8_0},
                         {"q4_k", ISOBIT_GGML_Q4_K},
                         {"q5_k", ISOBIT_GGML_Q5_K},
                         {"q6_k", ISOBIT_GGML_Q6_K}});
  describe_range<Args>(d);
  const std::string values = ggml::block_values("type", "");
  const std::string bytes = ggml::block_bytes("type", "", 0);
  d.input(FIELD(blocks), "u8", concat("ceil_div(first + count, ", values, ") * ", bytes))
      .flat()
      .read_from(concat("first // ", values, " * ", bytes));
}

void describe_mxfp4(Description& d) {
  using Args = isobit_mxfp4_dequantize_args;
  d.dtype(FIELD(dtype));
  d.flag(FIELD(transpose)).within(0, 1);
  d.extent(FIELD(matrices));
  d.extent(FIELD(rows));
  d.extent(FIELD(columns)).multiple_of(32);
  d.input(FIELD(scales), "u8 e8m0", "*matrices, rows, columns // 32");
  d.input(FIELD(codes), "u8", "*matrices, rows, columns // 2").flat();
  d.output(FIELD(out), "dtype",
           "*matrices, columns if transpose else rows, rows if transpose else columns");
}

void describe_nvfp4(Description& d) {
  using Args = isobit_nvfp4_dequantize_args;
  d.choice(FIELD(scaling), {{"multiply", ISOBIT_NVFP4_MULTIPLY}, {"divide", ISOBIT_NVFP4_DIVIDE}});
  describe_range<Args>(d);
  d.input(FIELD(codes), "u8", "ceil_div(first + count, 2)").flat().read_from("first // 2");
  d.input(FIELD(scales), "u8 e4m3", "ceil_div(first + count, 16)").flat().read_from("first // 16");
  d.input(FIELD(tensor_scale), "f32", "1").flat();
}

}  // namespace

void describe_lut(Registry& registry) {
  describe_tables(registry.add<op::lut_dequantize>());
  describe_ggml(registry.add<op::ggml_dequantize>());
  describe_mxfp4(registry.add<op::mxfp4_dequantize>());
  describe_nvfp4(registry.add<op::nvfp4_dequantize>());
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(lut_dequantize);
ISOBIT_DEFINE_CALL(ggml_dequantize);
ISOBIT_DEFINE_CALL(mxfp4_dequantize);
ISOBIT_DEFINE_CALL(nvfp4_dequantize);
