// The arguments of the linear family.
#include "runtime/description.h"

#include "formats/four_bit_description.h"
#include "formats/ggml_description.h"
#include "ops/linear/api.h"
#include "ops/linear/operators.h"

namespace isobit {
namespace {

using namespace linear;

constexpr int kVectorBytes = 16;

template <class Args>
int64_t packed_bytes(const Args& args) {
  return weight_of(*args.weight).packed_bytes();
}

RoundedLayout layout_of(const isobit_linear_args& args) {
  return {args.rows, args.weight->inputs, args.weight->precision, args.weight->experts};
}
int64_t workspace_bytes(const isobit_linear_args& args) {
  return layout_of(args).workspace_bytes();
}
int64_t bytes_to_read(const isobit_linear_args& args) { return layout_of(args).bytes; }
int64_t bytes_to_round(const isobit_linear_round_args& args) {
  return RoundedLayout(args.rows, args.inputs, args.precision, 0).bytes;
}

void require_aligned(Layout& d, const char* tensor, const char* dtype) {
  d.rule(concat(tensor, " % (4 if ", dtype, " == 'f32' else 2) == 0"),
         concat(tensor, " is not aligned to its elements"));
}

void require_unused(Layout& d, const char* tensor, const std::string& used) {
  d.rule(concat(used, " or not ", tensor),
         concat(tensor, " is set, but weight.format does not use it"));
}

template <class Args>
void add_weight(Layout& d) {
  d.nested<isobit_linear_weight>(FIELD(weight), "linear_weight", describe_weight);
}

// The rows of x are those of the enclosing struct.
void describe_shards(Layout& d) {
  using Args = isobit_linear_shards;
  d.extent(FIELD(count), kMostInputs / kChunk);
  d.extent(FIELD(chunks), kMostInputs / kChunk);
  d.extent(FIELD(rows), kMostRows);
  d.input(FIELD(steps), "f32", "count, rows, chunks").aligned(4).optional();
  d.rule("steps or count * rows * chunks == 0", "$steps is null");
  d.rule(concat("count * chunks <= ", 2 * kMostInputs / kChunk),
         "$count x $chunks is {count * chunks}, which is more than the longest K has");
}

template <class Args>
void add_shards(Layout& d, const char* rows, const char* inputs) {
  d.nested<isobit_linear_shards>(FIELD(shards), "linear_shards", describe_shards);
  d.rule("shards.count or not shards.steps", "shards.steps is set, but shards.count is 0");
  d.rule(concat("not shards.count or shards.rows == ", rows),
         concat("shards.rows is {shards.rows}, but x has {", rows, "} rows"));
  d.rule(concat("not shards.count or shards.chunks * 128 >= ", inputs),
         concat("shards.chunks is {shards.chunks}, but this shard has {", inputs, "} inputs"));
}

void describe_pack(Description& d) {
  using Args = isobit_linear_pack_args;
  add_weight<Args>(d);
  d.count(FIELD(expert));
  d.rule("expert < max(weight.experts, 1)",
         "expert is {expert}, but weight.experts is {weight.experts}");
  four_bit::describe_source<Args>(
      d, "max(weight.block_size, 1)",
      {"weight.format < 'dense'", concat(" // ", ggml::block_values("weight.format", "ggml_"),
                                         " * ", ggml::block_bytes("weight.format", "ggml_", 16))});
  d.rule("weight.format >= 'dense' or gptq or source_inputs % weight.block_size == 0",
         "the source has {source_inputs} inputs, which is not a multiple of the block size "
         "({weight.block_size})");

  const std::string dense = "weight.format == 'dense'";
  const std::string scaled = "weight.format > 'dense'";
  const std::string asymmetric = "weight.format == 'int4_asymmetric'";
  require_unused(d, "values", "weight.format >= 'dense'");
  require_unused(d, "block_scales", scaled);
  require_unused(d, "zero_points", asymmetric);
  require_unused(d, "g_idx", "weight.format >= 'int4'");

  const std::string reads = " and weight.outputs and weight.inputs";
  const std::string end = "(first_output + weight.outputs)";
  const std::string across =
      " * (1 if weight.block_size == -1 else ceil_div(source_inputs, weight.block_size))";
  const std::string row_bytes =
      concat(" * (ceil_div(source_inputs, 8) * 4 if weight.format >= 'int4' else source_inputs if ",
             scaled, " else source_inputs * (4 if values_dtype == 'f32' else 2))");
  d.dtype(FIELD(values_dtype)).only_when(dense);
  d.input(FIELD(values), "any", end + row_bytes)
      .flat()
      .read_from("first_output" + row_bytes)
      .only_when("weight.format >= 'dense'" + reads);
  d.rule("weight.format != 'dense' or values % (4 if values_dtype == 'f32' else 2) == 0",
         "values is not aligned to its elements");
  d.dtype(FIELD(scale_dtype)).only_when(scaled);
  d.number(FIELD(block_rows)).within(1, kMaxElements).zero_means("1");
  d.input(FIELD(block_scales), "scale_dtype", concat("ceil_div(", end, ", block_rows)", across))
      .flat()
      .read_from("first_output // block_rows" + across)
      .only_when(scaled + reads);
  d.input(FIELD(zero_points), "i32", concat("ceil_div(", end, ", 8)", across))
      .flat()
      .read_from("first_output // 8" + across)
      .only_when(asymmetric + reads);
  d.input(FIELD(g_idx), "i32", "source_inputs").optional();
  d.rule(concat("not (g_idx or gptq) or source_inputs <= ", kMostInputs),
         "the source has {source_inputs} inputs, which is over 2^20");

  d.input(FIELD(steps), "f32", "weight.outputs").aligned(4).optional();
  d.output(FIELD(own_steps), "f32", "weight.outputs").aligned(4).optional();
  d.rule("not own_steps or not steps", "own_steps and steps are both set; give one of them");
  d.rule("not own_steps or not weight.reordered",
         "own_steps is set, but a reordered weight has no shards of K");
  d.output(FIELD(packed), FIELD(packed_bytes), packed_bytes<Args>)
      .aligned(kVectorBytes)
      .only_when("not own_steps");
  d.has_work_when("weight.outputs or not own_steps");
  d.also_check(check_pack);
}

void describe_expand(Description& d) {
  using Args = isobit_linear_expand_args;
  add_weight<Args>(d);
  d.input(FIELD(packed), packed_bytes<Args>).aligned(kVectorBytes);
  d.dtype(FIELD(dtype));
  d.reserved(FIELD(reserved));
  d.output(FIELD(out), "dtype", "max(weight.experts, 1) * weight.outputs, weight.inputs");
  require_aligned(d, "out", "dtype");
}

void describe_round(Description& d) {
  using Args = isobit_linear_round_args;
  d.dtype(FIELD(x_dtype));
  d.choice(FIELD(precision),
           {{"standard", ISOBIT_PRECISION_STANDARD}, {"high", ISOBIT_PRECISION_HIGH}});
  d.extent(FIELD(rows), kMostRows);
  d.extent(FIELD(inputs), kMostInputs);
  d.input(FIELD(x), "x_dtype", "*rows, inputs").strided({FIELD(x_stride)});
  require_aligned(d, "x", "x_dtype");
  add_shards<Args>(d, "rows", "inputs");
  d.output(FIELD(own_steps), "f32", "*rows, ceil_div(inputs, 128)").aligned(4).optional();
  d.output(FIELD(rounded), FIELD(rounded_bytes), bytes_to_round).aligned(kVectorBytes).optional();
  d.rule("not own_steps or not rounded", "own_steps and rounded are both set; give one of them");
  d.rule("own_steps or rounded or not inputs or not rows", "own_steps and rounded are both null");
  d.has_work_when("rows and (inputs or rounded)");
}

// The fields that linear and linear_finish share.
template <class Args>
void describe_output(Layout& d, const char* types) {
  add_weight<Args>(d);
  d.input(FIELD(packed), packed_bytes<Args>).aligned(kVectorBytes);
  d.extent(FIELD(rows), kMostRows);
  d.rule("ceil_div(rows, 8) * ceil_div(weight.outputs, 64) < 1073741824",
         "rows x weight.outputs is over 2^39");
  d.number(FIELD(top_k)).within(1, kMostRows).zero_means("1");
  d.rule("top_k == 1 or weight.experts", "top_k is {top_k}, but weight.experts is 0");
  d.rule("rows % top_k == 0", "top_k is {top_k}; it must divide rows ({rows})");
  d.input(FIELD(expert_ids), "i32", "rows").flat().aligned(4).only_when("weight.experts");
  d.rule("weight.experts or not expert_ids", "expert_ids is set, but weight.experts is 0");
  add_shards<Args>(d, "rows // top_k", "weight.inputs");
  d.dtype(FIELD(bias_dtype)).only_when("bias");
  d.input(FIELD(bias), "bias_dtype", "max(weight.experts, 1), weight.outputs").flat().optional();
  require_aligned(d, "bias", "bias_dtype");
  d.dtype(FIELD(y_dtype), types);
  d.output(FIELD(y), "y_dtype", "*rows, weight.outputs").strided({FIELD(y_stride)});
  require_aligned(d, "y", "y_dtype");
}

void describe_product(Description& d) {
  using Args = isobit_linear_args;
  describe_output<Args>(d, "f32 f16 bf16 i32 i64");
  d.reserved(FIELD(reserved));
  d.rule("y_dtype != 'i32' if weight.precision else y_dtype != 'i64'",
         "y_dtype must be ISOBIT_I32 for totals, or ISOBIT_I64 at high precision");
  d.rule("y_dtype != 'i32' and y_dtype != 'i64' or y % (8 if weight.precision else 4) == 0",
         "y is not aligned to its elements");
  d.rule("y_dtype != 'i32' and y_dtype != 'i64' or not bias",
         "bias is set for totals; give it to isobit_linear_finish");

  d.input(FIELD(rounded), bytes_to_read).aligned(kVectorBytes).optional();
  d.dtype(FIELD(x_dtype)).only_when("not rounded");
  d.input(FIELD(x), "x_dtype", "*rows // top_k, weight.inputs")
      .strided({FIELD(x_stride)})
      .only_when("not rounded");
  require_aligned(d, "x", "x_dtype");
  d.rule("not rounded or not x and not shards.count",
         "rounded is set, so x and shards have been used already and must be zero");
  d.rule("not rounded or not weight.experts and not weight.reordered",
         "rounded is set, but a weight with experts or act-order needs x");
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes).only_when("not rounded");
}

void describe_finish(Description& d) {
  using Args = isobit_linear_finish_args;
  describe_output<Args>(d, kFloats);
  d.rule("shards.count", "shards.count is 0, but the rows' units come from the shards' steps");
  d.input(FIELD(totals), "any", "rows, weight.outputs * (8 if weight.precision else 4)");
  d.rule("totals % (8 if weight.precision else 4) == 0", "totals is not aligned to its elements");
}

}  // namespace

void describe_linear(Registry& registry) {
  describe_pack(registry.add<op::linear_pack>(run_pack));
  describe_expand(registry.add<op::linear_expand>(run_expand));
  describe_round(registry.add<op::linear_round>(run_round));
  describe_product(registry.add<op::linear>(run_product));
  describe_finish(registry.add<op::linear_finish>(run_finish));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(linear_pack);
ISOBIT_DEFINE_CALL(linear_expand);
ISOBIT_DEFINE_CALL(linear_round);
ISOBIT_DEFINE_CALL(linear);
ISOBIT_DEFINE_CALL(linear_finish);
