// The arguments of the norms.
#include "runtime/description.h"

#include "formats/rows_description.h"
#include "isobit/norm.h"
#include "ops/norm/forms.h"

namespace isobit {
namespace {

using numerics::Rows;

template <class Args>
norm::Norm problem_of(const Args& args) {
  return {.x = Rows::of(args.x, args.x_dtype, args.x_stride),
          .residual = Rows::of(args.residual, args.residual_dtype, args.residual_stride),
          .sum = Rows::of(args.sum, args.sum_dtype, args.sum_stride),
          .weight = Rows::of(args.weight, args.weight_dtype),
          .y = Rows::of(args.y, args.y_dtype, args.y_stride),
          .rounded = linear::RoundedOutput::at(args.rounded, args.rows, args.width, args.precision),
          .rows = static_cast<int32_t>(args.rows * args.heads),
          .heads = static_cast<int32_t>(args.heads),
          .width = static_cast<int32_t>(args.width),
          .eps = args.eps};
}

void run_rms(const isobit_context& context, const isobit_rms_norm_args& args,
             isobit_stream stream) {
  norm::Norm work = problem_of(args);
  work.weight_offset = args.weight_offset;
  dispatch<op::rms_norm>(context, work, stream);
}

void run_layer(const isobit_context& context, const isobit_layer_norm_args& args,
               isobit_stream stream) {
  norm::Norm work = problem_of(args);
  work.bias = Rows::of(args.bias, args.bias_dtype);
  work.centred = true;
  dispatch<op::layer_norm>(context, work, stream);
}

template <class Args>
void describe_either(Description& d) {
  d.extent(FIELD(rows), kMostChunks);
  d.number(FIELD(heads)).within(1, 1 << 14).zero_means("1");
  d.extent(FIELD(width), norm::kMostWidth);
  limit_chunks(d, "rows * heads", "width");
  d.number(FIELD(eps)).not_negative();
  const char* shape = "*rows, heads * width";
  d.dtype(FIELD(x_dtype));
  d.input(FIELD(x), "x_dtype", shape).strided({FIELD(x_stride)});
  require_aligned_to_elements(d, "x", "x_dtype");

  d.dtype(FIELD(residual_dtype)).only_when("residual");
  d.input(FIELD(residual), "residual_dtype", shape).strided({FIELD(residual_stride)}).optional();
  require_aligned_to_elements(d, "residual", "residual_dtype");
  d.dtype(FIELD(sum_dtype)).only_when("residual");
  d.output(FIELD(sum), "sum_dtype", shape).strided({FIELD(sum_stride)}).only_when("residual");
  require_aligned_to_elements(d, "sum", "sum_dtype");
  d.rule("residual or not sum", "sum is set, but residual is null").if_work();

  d.dtype(FIELD(weight_dtype)).only_when("weight");
  d.input(FIELD(weight), "weight_dtype", "width").optional();
  require_aligned_to_elements(d, "weight", "weight_dtype");

  describe_y_and_rounded<Args>(d, "heads * width");
  d.rule("heads == 1 or not rounded", "rounded is set, but heads is {heads}; it must be 1");
  allow_in_place(d, "y", "x");
  allow_in_place(d, "sum", "x");
  allow_in_place(d, "sum", "residual");
}

void describe_rms(Description& d) {
  using Args = isobit_rms_norm_args;
  describe_either<Args>(d);
  d.number(FIELD(weight_offset));
}

void describe_layer(Description& d) {
  using Args = isobit_layer_norm_args;
  describe_either<Args>(d);
  d.dtype(FIELD(bias_dtype)).only_when("bias");
  d.input(FIELD(bias), "bias_dtype", "width").optional();
  require_aligned_to_elements(d, "bias", "bias_dtype");
}

}  // namespace

int norm::Base::shape_class(const Problem& problem) {
  enum { kShort, kHalves, kRest };
  if (problem.width <= 256 || (problem.width <= 4096 && problem.rows <= 256)) return kShort;
  const Form form = form_of(problem);
  return form == Form::kAny || form == Form::kStream || problem.rows <= 256 ? kRest : kHalves;
}

void describe_norm(Registry& registry) {
  describe_rms(registry.add<op::rms_norm>(run_rms));
  describe_layer(registry.add<op::layer_norm>(run_layer));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(rms_norm);
ISOBIT_DEFINE_CALL(layer_norm);
