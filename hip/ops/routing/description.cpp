// The arguments of the routing family.
#include "runtime/description.h"

#include "ops/routing/operators.h"

namespace isobit {
namespace {

void describe_route(Description& d) {
  using Args = isobit_route_args;
  d.dtype(FIELD(dtype));
  d.choice(FIELD(score), {{"softmax", ISOBIT_ROUTE_SOFTMAX}, {"sigmoid", ISOBIT_ROUTE_SIGMOID}});
  d.flag(FIELD(normalize));
  d.number(FIELD(scale)).not_negative();
  d.extent(FIELD(tokens));
  d.extent(FIELD(experts)).within(1, routing::kMostExperts);
  d.number(FIELD(top_k)).within(1, routing::kMostExperts);
  d.number(FIELD(groups)).within(1, routing::kMostGroups).zero_means("1");
  d.number(FIELD(top_groups)).within(1, routing::kMostGroups).zero_means("groups");
  d.rule("experts % groups == 0", "groups is {groups}; it must divide the {experts} experts");
  d.rule("top_groups <= groups", "top_groups is {top_groups}, but there are {groups} groups");
  d.rule("top_k <= experts // groups * top_groups",
         "top_k is {top_k}, but there are {experts // groups * top_groups} experts to choose from");
  d.input(FIELD(logits), "dtype", "*tokens, experts").strided({FIELD(logits_stride)});
  d.input(FIELD(bias), "f32", "experts").optional();
  d.output(FIELD(expert_ids), "i32", "*tokens, top_k");
  d.output(FIELD(weights), "f32", "*tokens, top_k");
  d.signature(
      "logits, top_k, score='softmax', normalize=False, bias=None, scale=1.0, groups=1, "
      "top_groups=0 -> expert_ids, weights");
}

void describe_expert_sum(Description& d) {
  using Args = isobit_expert_sum_args;
  d.dtype(FIELD(x_dtype));
  d.dtype(FIELD(dtype)).zero_means("x_dtype");
  d.extent(FIELD(tokens));
  d.extent(FIELD(top_k)).within(1, routing::kMostExperts);
  d.extent(FIELD(hidden), 1 << 24);
  d.input(FIELD(weights), "f32", "*tokens, top_k");
  d.input(FIELD(x), "x_dtype", "*tokens * top_k, hidden").strided({FIELD(x_stride)});
  d.output(FIELD(y), "dtype", "*tokens, hidden").strided({FIELD(y_stride)});
  d.signature("x, weights, dtype=None -> y");
}

void run_route(const isobit_context& context, const isobit_route_args& args, isobit_stream stream) {
  isobit_route_args problem = args;
  if (problem.scale == 0) problem.scale = 1;
  dispatch<op::route>(context, problem, stream);
}

}  // namespace

void describe_routing(Registry& registry) {
  describe_route(registry.add<op::route>(run_route));
  describe_expert_sum(registry.add<op::expert_sum>());
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(route);
ISOBIT_DEFINE_CALL(expert_sum);
