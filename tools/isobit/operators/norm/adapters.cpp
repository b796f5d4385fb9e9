// The norms in the command. The attribute `heads` splits each row of x, and `sum_dtype` gives the
// type of `sum`. harness/row_case.h has the other attributes.
#include "harness/row_case.h"
#include "isobit/norm.hpp"
#include "operators/norm/cases.h"

#include "base/error.h"

namespace isobit::tools {
namespace {

const std::vector<Digest> kDigests{
#include "operators/norm/digests.inc"
};

template <class Args>
Args bind_either(const Case& given, RowCase& rows) {
  Args args{.heads = given.integer("heads", 1), .eps = given.real("eps")};
  require(args.heads > 0 && rows.columns() % args.heads == 0, "attribute 'heads' is ", args.heads,
          "; it must divide a row of x (", rows.columns(), ")");
  args.width = rows.columns() / args.heads;
  rows.bind_x_and_y(args, rows.columns());
  const RowCase::Rows weight = rows.parameters("weight", args.width);
  args.weight = weight.start;
  args.weight_dtype = weight.dtype;
  if (!given.has_tensor("residual")) return args;
  const RowCase::Rows residual = rows.input("residual", "sum");
  const RowCase::Rows sum = rows.output("sum", "sum_dtype", rows.columns(), residual);
  args.residual = residual.start;
  args.residual_stride = residual.stride;
  args.residual_dtype = residual.dtype;
  args.sum = sum.start;
  args.sum_stride = sum.stride;
  args.sum_dtype = sum.dtype;
  return args;
}

Invoke bind_rms(Frame& frame) {
  RowCase rows(frame);
  auto args = bind_either<isobit_rms_norm_args>(frame.given(), rows);
  args.weight_offset = frame.given().real("weight_offset", 0);
  return invoking(rms_norm, args);
}

Invoke bind_layer(Frame& frame) {
  RowCase rows(frame);
  auto args = bind_either<isobit_layer_norm_args>(frame.given(), rows);
  const RowCase::Rows bias = rows.parameters("bias", args.width);
  args.bias = bias.start;
  args.bias_dtype = bias.dtype;
  return invoking(layer_norm, args);
}

}  // namespace

void add_norm_adapters(std::vector<Adapter>& list) {
  for (const auto& [op, bind] : {std::pair{"rms_norm", &bind_rms}, {"layer_norm", &bind_layer}}) {
    list.push_back({op, bind, [op = op] { return norm_conformance_cases(op); }, kDigests,
                    [op = op] { return norm_workloads(op); }});
  }
}

}  // namespace isobit::tools
