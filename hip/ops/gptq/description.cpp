// The arguments of gptq_dequantize.
#include "runtime/description.h"

#include "formats/gptq_description.h"
#include "ops/gptq/operators.h"

namespace isobit {
namespace {

using Args = isobit_gptq_dequantize_args;

void check_plan(const isobit_context& context, const Args& args) {
  const isobit_gptq_plan* plan = args.plan;
  require(plan == nullptr ||
              (plan->backend == context.device.backend && plan->device == context.device.index),
          "plan was made for another back end or device");
  gptq::settled(*args.weight, "weight", plan);
  if (plan == nullptr || plan->g_idx == nullptr || args.out == nullptr) return;
  const int64_t bytes = args.row_count * args.column_count * (args.dtype == ISOBIT_F32 ? 4 : 2);
  require(bytes == 0 || !overlap(region_at(args.out, bytes),
                                 region_at(plan->g_idx + args.first_row, 4 * args.row_count)),
          "out overlaps the plan's buffer; it needs memory of its own");
}

void run(const isobit_context& context, const Args& args, isobit_stream stream) {
  dispatch<op::gptq_dequantize>(
      context,
      {gptq::settled(*args.weight, "weight", args.plan), args.layout, args.dtype, args.first_row,
       args.row_count, args.first_column, args.column_count, args.out},
      stream);
}

}  // namespace

void describe_gptq(Registry& registry) {
  Description& d = registry.add<op::gptq_dequantize>(run);
  d.nested<gptq::Weight>(FIELD(weight), "gptq_weight", gptq::describe_weight);
  d.handle(FIELD(plan));
  d.choice(FIELD(layout), {{"kn", ISOBIT_GPTQ_KN}, {"nk", ISOBIT_GPTQ_NK}});
  d.dtype(FIELD(dtype));
  d.count(FIELD(first_row));
  d.count(FIELD(row_count));
  d.count(FIELD(first_column));
  d.count(FIELD(column_count));
  d.output(FIELD(out), "dtype",
           "row_count if layout == 'kn' else column_count, "
           "column_count if layout == 'kn' else row_count");
  d.rule("first_row + row_count <= weight.rows",
         "first_row + row_count is {first_row + row_count}, but the weight has {weight.rows} rows");
  d.rule("first_column + column_count <= weight.columns",
         "first_column + column_count is {first_column + column_count}, but the weight has "
         "{weight.columns} columns");
  gptq::uses_rows(d, "weight.", "first_row", "(first_row + row_count)", "plan");
  d.uses("weight.g_idx", "first_row", "0 if plan else first_row + row_count");
  d.also_check(check_plan);
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(gptq_dequantize);
