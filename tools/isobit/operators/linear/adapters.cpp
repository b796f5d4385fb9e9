// From a case's tensors to the arguments of the linear family. The steps before a case's own
// operator run once, when it is bound.
#include "operators/linear/adapters.h"

#include "base/arguments.h"
#include "harness/execute.h"
#include "harness/few_multiprocessors.h"
#include "numerics/indexing.h"
#include "runtime/context.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/linear/digests.inc"
};

isobit_linear_round_args bind_x(Frame& frame) {
  const Case& given = frame.given();
  const isobit_dtype dtype = given.float_type_of("x");
  const Shape& shape = given.tensor("x").shape;
  require(shape.size() == 2, "tensor 'x' is ", to_string(shape), ", not [M, K]");
  const int64_t inputs = given.integer("inputs", shape[1]);
  require(inputs <= shape[1], "attribute 'inputs' is ", inputs, ", but x has rows of ", shape[1]);
  return {.x_dtype = dtype,
          .precision = precision_of(given),
          .rows = shape[0],
          .inputs = inputs,
          .x = frame.input("x"),
          .x_stride = shape[1]};
}

LinearSource chosen_shard(const Case& given, const std::vector<LinearSource>& shards) {
  const int64_t index = given.integer("shard", 0);
  require_within(index, 0, std::ssize(shards) - 1, "attribute 'shard'");
  return shards[index];
}

// All but the weight and the output.
isobit_linear_args product_of(Frame& frame, const isobit_linear_round_args& x) {
  const Case& given = frame.given();
  const int64_t top_k = given.integer("top_k", 1);
  require(top_k > 0, "attribute 'top_k' is ", top_k);
  const int64_t rows = require_product(x.rows, top_k, "the rows of x times top_k");
  if (experts_of(given) > 0) given.expect_elements("expert_ids", "I32", rows);
  return {.x_dtype = x.x_dtype,
          .rows = rows,
          .x = x.x,
          .x_stride = x.x_stride,
          .expert_ids = frame.input<int32_t>("expert_ids"),
          .top_k = top_k};
}

// A tensor `y` gives the output its stride, and what lies between its rows.
template <class Args>
void bind_y(Frame& frame, const LinearSource& source, Args& args) {
  const Case& given = frame.given();
  const int64_t outputs = source.weight.outputs;
  if (given.has_tensor("bias")) {
    args.bias_dtype = given.float_type_of("bias");
    given.expect_elements("bias", given.tensor("bias").type, source.matrices() * outputs);
    args.bias = frame.input("bias");
  }
  args.y_dtype =
      given.has_attribute("dtype") ? given.float_type("dtype") : given.float_type_of("x");
  if (!given.has_tensor("y")) {
    args.y = frame.output("y", type_name(args.y_dtype), {args.rows, outputs});
    return;
  }
  given.expect("y", type_name(args.y_dtype), {args.rows, -1});
  args.y_stride = given.tensor("y").shape[1];
  require(args.y_stride >= outputs, "tensor 'y' has rows of ", args.y_stride, ", but N is ",
          outputs);
  args.y = frame.in_out("y", given.tensor("y"));
}

isobit_dtype totals_type(const isobit_linear_weight& weight) {
  return weight.precision == ISOBIT_PRECISION_HIGH ? ISOBIT_I64 : ISOBIT_I32;
}

Invoke bind_linear(Frame& frame) {
  const Case& given = frame.given();
  const isobit_linear_round_args whole = bind_x(frame);
  const std::vector<LinearSource> shards = shards_of(frame, bind_linear_source(frame));
  LinearSource source = chosen_shard(given, shards);
  isobit_linear_round_args x = part_of_x(whole, source);
  isobit_linear_args args = product_of(frame, x);
  args.packed = source.packed_in(frame);
  if (shards.size() == 1) {
    bind_y(frame, source, args);
  } else {
    x.shards = gather_steps(frame, whole, shards);
    args.y_dtype = totals_type(source.weight);
    args.y = frame.output("totals", type_name(args.y_dtype), {args.rows, source.weight.outputs});
  }
  if (given.integer("rounded", 0) != 0) {
    x.rounded_bytes = linear_rounded_bytes(x);
    args.rounded = x.rounded = aligned_storage(frame, "rounded", x.rounded_bytes);
    args.x = nullptr;
    linear_round(frame.context(), x, frame.machine().stream());
  } else {
    args.shards = x.shards;
    args.workspace_bytes = linear_workspace_bytes(source.weight, args);
    args.workspace = frame.workspace(args.workspace_bytes);
  }
  return on_few_multiprocessors(
      given, [weight = source.weight, args](const Context& context, isobit_stream stream) {
        linear_product(context, weight, args, stream);
      });
}

template <class Total>
void add_totals(Frame& frame, const void* own, Tensor& sum) {
  std::vector<Total> totals(sum.count());
  frame.machine().synchronize();
  frame.machine().copy(totals.data(), own, std::ssize(sum.bytes));
  std::ranges::transform(sum.as<Total>(), totals, sum.as<Total>().begin(), std::plus{});
}

Invoke bind_finish(Frame& frame) {
  const isobit_linear_round_args whole = bind_x(frame);
  std::vector<LinearSource> shards = shards_of(frame, bind_linear_source(frame));
  isobit_linear_args product = product_of(frame, whole);
  product.shards = gather_steps(frame, whole, shards);
  product.y_dtype = totals_type(shards[0].weight);
  Tensor sum = Tensor::make(type_name(product.y_dtype), {product.rows, shards[0].weight.outputs});
  product.y = aligned_storage(frame, "totals", std::ssize(sum.bytes));
  for (LinearSource& shard : shards) {
    product.packed = shard.packed_in(frame);
    product.x = part_of_x(whole, shard).x;
    product.workspace_bytes = linear_workspace_bytes(shard.weight, product);
    product.workspace = frame.storage("workspace", product.workspace_bytes);
    linear_product(frame.context(), shard.weight, product, frame.machine().stream());
    (product.y_dtype == ISOBIT_I64 ? add_totals<int64_t> : add_totals<int32_t>)(frame, product.y,
                                                                                sum);
  }
  frame.machine().copy(product.y, sum.bytes.data(), std::ssize(sum.bytes));
  isobit_linear_finish_args args{.packed = product.packed,
                                 .rows = product.rows,
                                 .totals = product.y,
                                 .shards = product.shards,
                                 .expert_ids = product.expert_ids,
                                 .top_k = product.top_k};
  bind_y(frame, shards.back(), args);
  return [weight = shards.back().weight, args](const Context& context, isobit_stream stream) {
    linear_finish(context, weight, args, stream);
  };
}

Invoke bind_pack(Frame& frame) {
  LinearSource source = chosen_shard(frame.given(), shards_of(frame, bind_linear_source(frame)));
  if (frame.given().integer("own_steps", 0) != 0) {
    source.args.steps = nullptr;
    source.args.own_steps =
        frame.output<float>("own_steps", "F32", {source.matrices(), source.weight.outputs});
  } else {
    source.args.packed_bytes = linear_packed_bytes(source.weight);
    source.args.packed = frame.output("packed", "U8", {source.args.packed_bytes});
  }
  return [source](const Context& context, isobit_stream stream) { source.pack(context, stream); };
}

Invoke bind_expand(Frame& frame) {
  const Case& given = frame.given();
  LinearSource source = chosen_shard(given, shards_of(frame, bind_linear_source(frame)));
  isobit_linear_expand_args args{
      .packed = source.packed_in(frame),
      .dtype = given.has_attribute("dtype") ? given.float_type("dtype") : ISOBIT_F32};
  args.out = frame.output("out", type_name(args.dtype),
                          {source.matrices() * source.weight.outputs, source.weight.inputs});
  return [weight = source.weight, args](const Context& context, isobit_stream stream) {
    linear_expand(context, weight, args, stream);
  };
}

Invoke bind_round(Frame& frame) {
  const Case& given = frame.given();
  isobit_linear_round_args args = bind_x(frame);
  if (given.has_tensor("steps")) {
    given.expect("steps", "F32", {-1, args.rows, -1});
    const Shape& shape = given.tensor("steps").shape;
    args.shards = {shape[0], shape[1], shape[2], frame.input<float>("steps")};
  }
  if (given.integer("own_steps", 0) != 0) {
    args.own_steps =
        frame.output<float>("own_steps", "F32", {args.rows, ceil_div(args.inputs, 128)});
  } else {
    args.rounded_bytes = linear_rounded_bytes(args);
    args.rounded = frame.output("rounded", "U8", {args.rounded_bytes});
  }
  return [args](const Context& on, isobit_stream stream) { linear_round(on, args, stream); };
}

}  // namespace

void add_linear_adapters(std::vector<Adapter>& list) {
  list.push_back(
      {"linear_pack", bind_pack, linear_pack_conformance_cases, kDigests, linear_pack_workloads});
  list.push_back({"linear_expand", bind_expand, linear_expand_conformance_cases, kDigests,
                  linear_expand_workloads});
  list.push_back({"linear_round", bind_round, linear_round_conformance_cases, kDigests,
                  linear_round_workloads});
  list.push_back({"linear", bind_linear, linear_conformance_cases, kDigests, linear_workloads});
  list.push_back({"linear_finish", bind_finish, linear_finish_conformance_cases, kDigests,
                  linear_finish_workloads});
}

}  // namespace isobit::tools
