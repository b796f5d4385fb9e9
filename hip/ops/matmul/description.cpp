// The arguments of the matmul family.
#include "runtime/description.h"

#include "formats/four_bit_description.h"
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

void describe_pack(Description& d) {
  using Args = isobit_matmul_pack_args;
  d.nested<isobit_matmul_weight>(FIELD(weight), "matmul_weight", describe_weight);
  const std::string step = "(64 if weight.block_size == -1 else weight.block_size)";
  four_bit::describe_source<Args>(d, step);
  d.rule(
      concat("source_inputs % ", step, " == 0"),
      concat("the source has {source_inputs} inputs, which is not a multiple of the block size ({",
             step, "})"));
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
