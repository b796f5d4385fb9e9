// The arguments of the recurrent-state family.
#include "runtime/description.h"

#include "ops/state/api.h"
#include "ops/state/operators.h"

namespace isobit {
namespace {

using PlanArgs = isobit_state_plan_args;

int64_t plan_bytes(const PlanArgs& args) { return state::plan_bytes(args.count); }
int64_t workspace_bytes(const PlanArgs& args) {
  return state::workspace_bytes(args.count, args.rows);
}

template <class Args>
void describe_faults(Layout& d) {
  d.updated(FIELD(faults), "u8", concat(int{ISOBIT_STATE_FAULT_BYTES})).flat().optional();
}

// Even an empty step has work: the buffer still holds the step before.
void describe_plan(Layout& d) {
  using Args = PlanArgs;
  d.count(FIELD(rows), INT32_MAX);
  d.extent(FIELD(count), state::kMaxCapacity);
  d.count(FIELD(gathered_count));
  d.count(FIELD(head));
  d.rule("gathered_count <= count",
         "gathered_count is {gathered_count}; it must be from 0 to {count}");
  d.rule("head + count <= 2147483647", "head is {head}; it must be from 0 to {2147483647 - count}");
  d.rule("not (head and destination)", "head and destination are both set; give one of them");
  d.input(FIELD(source), "i32", "count");
  d.input(FIELD(destination), "i32", "count").optional();
  d.uses("destination", "gathered_count", "count");
  d.input(FIELD(zero_row), "i32", "1").flat().optional();
  d.input(FIELD(reset), "u8 bool", "count").optional();
  d.flag(FIELD(has_pad));
  d.number(FIELD(pad)).only_when("has_pad");
  d.output(FIELD(plan), FIELD(plan_bytes), plan_bytes);
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes);
  describe_faults<Args>(d);
}

void describe_gather(Layout& d) {
  using Args = isobit_state_gather_args;
  d.reserved(FIELD(reserved));
  d.flag(FIELD(in_place));
  d.nested<isobit_state_layer>(FIELD(layer), "state_layer", state::describe_layer).optional();
  d.uses_only_when("layer.gathered", "not in_place");
  // Only the device knows the size of a table, and that of a plan without plan_bytes.
  d.input(FIELD(table), "u8", concat(sizeof(state::TableHeader))).flat().read_from("0").optional();
  d.rule("layer or table", "layer and table are both null; give one of them");
  d.rule("not (layer and table)", "layer and table are both set; give one of them");

  const std::string header = concat(sizeof(state::PlanHeader));
  d.extent(FIELD(plan_bytes)).appended();
  d.input(FIELD(plan), "u8", "plan_bytes").flat();
  d.uses("plan", "0", concat("plan_bytes or ", header));
  d.rule(concat("not plan_bytes or plan_bytes >= ", header),
         concat("plan_bytes is {plan_bytes}, but no plan has fewer than ", header, " bytes"));
  describe_faults<Args>(d);
  d.has_work_when("table or layer.row_bytes and (layer.rows or layer.gathered_rows)");
}

}  // namespace

void state::describe_layer(Layout& d) {
  using Args = isobit_state_layer;
  d.extent(FIELD(rows), INT32_MAX);
  d.extent(FIELD(gathered_rows), INT32_MAX);
  d.extent(FIELD(row_bytes));
  d.updated(FIELD(states), "any", "rows, row_bytes").strided({FIELD(row_stride)});
  d.output(FIELD(gathered), "states", "gathered_rows, row_bytes").strided({FIELD(gathered_stride)});
  d.has_work_when("row_bytes");
}

void state::describe_host_plan(Layout& d) {
  describe_plan(d);
  d.uses_only_when("workspace", "0");
  d.uses_only_when("faults", "0");
  // The host reads every index before it writes.
  for (const char* input : {"source", "destination", "zero_row", "reset"}) {
    d.may_overlap("plan", input);
  }
}

void describe_state(Registry& registry) {
  describe_gather(registry.add<op::state_gather>(state::run_gather));
  describe_plan(registry.add<op::state_plan>());
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(state_gather);
ISOBIT_DEFINE_CALL(state_plan);
