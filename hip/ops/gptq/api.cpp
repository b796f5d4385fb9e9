// Argument checks and shape classes of gptq_dequantize.
#include "ops/gptq/operators.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

using Args = isobit_gptq_dequantize_args;

void check_block(const Args& args, const gptq::Weight& weight) {
  require(args.layout == ISOBIT_GPTQ_KN || args.layout == ISOBIT_GPTQ_NK, "layout is ", args.layout,
          "; it must be ISOBIT_GPTQ_KN or ISOBIT_GPTQ_NK");
  require_float_type(args.dtype, "dtype");
  require_size(args.first_row, "first_row");
  require_size(args.row_count, "row_count");
  require_size(args.first_column, "first_column");
  require_size(args.column_count, "column_count");
  require(args.first_row + args.row_count <= weight.rows, "first_row + row_count is ",
          args.first_row + args.row_count, ", but the weight has ", weight.rows, " rows");
  require(args.first_column + args.column_count <= weight.columns,
          "first_column + column_count is ", args.first_column + args.column_count,
          ", but the weight has ", weight.columns, " columns");
}

}  // namespace

int op::gptq_dequantize::shape_class(const Problem& problem) {
  enum { kSequential = 0, kIndexed = 2, kAwq = 4 };
  const int kind = problem.weight.format == ISOBIT_GPTQ_AWQ    ? kAwq
                   : gptq::tiles_share_a_group(problem.weight) ? kSequential
                                                               : kIndexed;
  return kind + (problem.layout == ISOBIT_GPTQ_NK ? 1 : 0);
}

}  // namespace isobit

isobit_status isobit_gptq_dequantize(const isobit_context* context,
                                     const isobit_gptq_dequantize_args* args,
                                     isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const Args& given) {
    gptq::require_plan_of_device(given.plan, on.device);
    const gptq::Weight weight = gptq::read_weight(given.weight, given.plan);
    check_block(given, weight);
    if (given.row_count == 0 || given.column_count == 0) return;
    gptq::require_tensors(weight);
    require_pointer(given.out, "out");
    const gptq::Block block{
        weight,          given.layout,       given.dtype,        given.first_row,
        given.row_count, given.first_column, given.column_count, given.out};
    dispatch<op::gptq_dequantize>(on, block, stream);
  });
}
