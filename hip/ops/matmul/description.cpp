// The arguments of the matmul family.
#include "runtime/description.h"

#include "formats/gptq_description.h"
#include "formats/lut_scales.h"
#include "ops/matmul/api.h"
#include "ops/matmul/operators.h"
#include "ops/matmul/weight.h"

namespace isobit {
namespace {

using namespace matmul;

int64_t bytes_to_pack(const isobit_matmul_pack_args& args) {
  return weight_of(*args.weight).packed_bytes();
}

int64_t bytes_of_matrices(const isobit_lut_matmul_args& args) {
  return std::max<int64_t>(args.experts, 1) * weight_of(*args.weight).packed_bytes();
}

int64_t workspace_bytes(const isobit_lut_matmul_args& args) {
  return workspace_layout(weight_of(*args.weight), args.rows, args.experts).bytes;
}

// Which part of the source is packed.
void describe_slice(Layout& d) {
  using Args = isobit_matmul_pack_args;
  d.count(FIELD(first_output));
  d.count(FIELD(first_input));
  d.count(FIELD(source_inputs)).zero_means("gptq.rows if gptq else weight.inputs");
  d.rule("not gptq or source_inputs == gptq.rows",
         "source_inputs is {source_inputs}, but gptq has {gptq.rows} rows");
  d.rule(concat("(first_output + weight.outputs) * source_inputs <= ", kMaxElements),
         "the source's size is over 2^56");
  d.rule("first_input + weight.inputs <= source_inputs",
         "first_input + weight.inputs is {first_input + weight.inputs}, but the source has "
         "{source_inputs} inputs");
  const std::string step = "(64 if weight.block_size == -1 else weight.block_size)";
  const std::string fault = concat(", which is not a multiple of the block size ({", step, "})");
  d.rule(concat("first_input % ", step, " == 0"), concat("first_input is {first_input}", fault));
  d.rule(concat("source_inputs % ", step, " == 0"),
         concat("the source has {source_inputs} inputs", fault));
  d.rule("not gptq or first_output + weight.outputs <= gptq.columns",
         "first_output + weight.outputs is {first_output + weight.outputs}, but gptq has "
         "{gptq.columns} columns");
}

void describe_pack(Description& d) {
  using Args = isobit_matmul_pack_args;
  d.nested<isobit_matmul_weight>(FIELD(weight), "matmul_weight", describe_weight);
  d.nested<gptq::Weight>(FIELD(gptq), "gptq_weight", gptq::describe_weight).optional();
  d.reserved(FIELD(reserved));

  const std::string is_lut = "weight.format <= 'table_16'";
  const std::string is_mxfp4 = "weight.format == 'mxfp4'";
  const std::string is_gptq = "weight.format == 'gptq'";
  const auto only_if = [&](const std::string& used, const char* name) {
    d.rule(concat(used, " or not ", name),
           concat(name, " is set, but weight.format does not use it"));
  };
  only_if(is_lut, "table");
  only_if(is_lut, "absmax");
  only_if(is_lut, "absmax_codes");
  only_if(is_mxfp4, "scales");
  only_if(concat("not ", is_gptq), "codes");
  only_if(is_gptq, "gptq");
  d.rule(concat("gptq or not ", is_gptq), "gptq is null");
  d.rule("not gptq or gptq.bits == 4", "gptq.bits is {gptq.bits}; the product takes 4 bits only");
  describe_slice(d);

  // Even an empty weight has a header to write, but it reads no source.
  const std::string reads = "weight.outputs and weight.inputs";
  const std::string first = "(first_output * source_inputs + first_input)";
  const std::string end = "(first_output + weight.outputs) * source_inputs";
  const std::string bytes =
      " // 32 * (16 if weight.format <= 'mxfp4' else 17 if weight.format == 'ggml_mxfp4' else 18)";
  d.input(FIELD(codes), "any", end + bytes)
      .flat()
      .read_from(first + bytes)
      .only_when(concat("not ", is_gptq, " and ", reads));
  d.input(FIELD(scales), "u8 e8m0", concat(end, " // 32"))
      .flat()
      .read_from(concat(first, " // 32"))
      .only_when(concat(is_mxfp4, " and ", reads));
  d.input(FIELD(table), "f32", "16").flat().only_when("weight.format == 'table_16'");
  d.rule(concat("weight.format == 'table_16' or not (table and ", reads, ")"),
         "table is set, but format names a built-in one");
  lut::describe_scales<Args>(d, concat(is_lut, " and ", reads),
                             concat(first, " // weight.block_size"),
                             concat(end, " // weight.block_size"));
  gptq::uses_rows(d, "gptq.", "first_input", "(first_input + weight.inputs)");
  for (const char* tensor : {"gptq.qweight", "gptq.qzeros", "gptq.scales"}) {
    d.uses_only_when(tensor, reads);
  }
  d.output(FIELD(packed), FIELD(packed_bytes), bytes_to_pack).aligned(alignof(Header));
  d.also_check(check_pack);
}

// The fields that lut_matmul and matmul_combine share.
template <class Args>
void describe_output(Layout& d, const char* outputs) {
  d.extent(FIELD(rows), kMostRows);
  d.count(FIELD(experts), kMostExperts);
  d.dtype(FIELD(y_dtype));
  d.dtype(FIELD(bias_dtype)).only_when("bias");
  d.input(FIELD(expert_ids), "i32", "rows").flat().only_when("experts");
  d.rule("experts or not expert_ids", "expert_ids is set, but experts is 0");
  d.input(FIELD(bias), "bias_dtype", concat("max(experts, 1), ", outputs)).flat().optional();
  d.output(FIELD(y), "y_dtype", concat("*rows, ", outputs)).strided({FIELD(y_stride)});
  // An element of the bias is then read once, by the thread that overwrites it.
  d.may_overlap("y", "bias", "y == bias and y_dtype == bias_dtype and rows == 1 and experts <= 1");
}

void describe_product(Description& d) {
  using Args = isobit_lut_matmul_args;
  d.nested<isobit_matmul_weight>(FIELD(weight), "matmul_weight", describe_weight);
  describe_output<Args>(d, "weight.outputs");
  d.input(FIELD(packed), bytes_of_matrices).aligned(alignof(Header));
  d.dtype(FIELD(x_dtype));
  d.input(FIELD(x), "x_dtype", "*rows // top_k, weight.inputs").strided({FIELD(x_stride)});
  d.may_overlap("y", "x", "not experts");  // See schedule.cpp.
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes);

  d.number(FIELD(shards)).one_of({1, 2, 4, 8}).zero_means("1");
  d.rule("shards == 1 or y_dtype == 'f32'", "y_dtype must be ISOBIT_F32 for a shard's partial");
  d.rule("shards == 1 or not bias", "bias is set for a shard; give it to isobit_matmul_combine");
  d.number(FIELD(top_k)).within(1, kMostRows).zero_means("1");
  d.rule("top_k == 1 or experts", "top_k is {top_k}, but experts is 0");
  d.rule("rows % top_k == 0", "top_k is {top_k}; it must divide rows ({rows})");
}

void describe_combine(Description& d) {
  using Args = isobit_matmul_combine_args;
  d.extent(FIELD(outputs), kMostRows);
  d.extent(FIELD(shards)).one_of({1, 2, 4, 8});
  describe_output<Args>(d, "outputs");
  d.input(FIELD(partials), "f32", "shards, rows, outputs");
  d.may_overlap("y", "partials",
                "y_dtype == 'f32' and (y - partials) % (4 * rows * outputs) == 0 and "
                "(y_stride <= outputs or rows == 1)");
}

}  // namespace

void describe_matmul(Registry& registry) {
  describe_pack(registry.add<op::matmul_pack>(run_pack));
  describe_product(registry.add<op::lut_matmul>(run_product));
  describe_combine(registry.add<op::matmul_combine>(run_combine));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(matmul_pack);
ISOBIT_DEFINE_CALL(lut_matmul);
ISOBIT_DEFINE_CALL(matmul_combine);
