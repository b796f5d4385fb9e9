#include "formats/gptq_weight.h"

#include "base/arguments.h"

namespace isobit::gptq {
namespace {

void check_format(const Weight& weight) {
  require(weight.format >= ISOBIT_GPTQ_V1 && weight.format <= ISOBIT_GPTQ_AWQ, "weight.format is ",
          weight.format, ", which is not an isobit_gptq_format");
  require(weight.bits == 2 || weight.bits == 3 || weight.bits == 4 || weight.bits == 8,
          "weight.bits is ", weight.bits, "; it must be 2, 3, 4 or 8");
  if (weight.format == ISOBIT_GPTQ_AWQ) {
    require(weight.bits == 4, "weight.bits is ", weight.bits, "; for AWQ it must be 4");
    require(weight.g_idx == nullptr, "weight.g_idx is set, but AWQ has no group index");
  }
  require_float_type(weight.scale_dtype, "weight.scale_dtype");
  require(weight.reserved == 0, "weight.reserved must be zero");
}

void settle_groups(Weight& weight, bool indexed) {
  if (weight.group_size == -1) weight.group_size = std::max<int64_t>(weight.rows, 1);
  if (weight.group_size == 0 && indexed && weight.groups > 0) return;
  require(weight.group_size > 0, "weight.group_size is ", weight.group_size,
          "; it must be positive, or -1 for one group");
  weight.group_size = std::min(weight.group_size, std::max<int64_t>(weight.rows, 1));
  const int64_t needed = ceil_div(weight.rows, weight.group_size);
  if (weight.groups == 0) weight.groups = needed;
  require(indexed || weight.groups >= needed, "weight.groups is ", weight.groups, ", but ",
          weight.rows, " rows in groups of ", weight.group_size, " need ", needed);
}

void apply_plan(Weight& weight, const isobit_gptq_plan& plan) {
  require(plan.rows == weight.rows && plan.groups == weight.groups, "plan is for ", plan.rows,
          " rows in ", plan.groups, " groups, but the weight has ", weight.rows, " in ",
          weight.groups);
  require(weight.format != ISOBIT_GPTQ_AWQ || plan.g_idx == nullptr,
          "plan has a group index, but AWQ has none");
  weight.group_size = plan.group_size;
  weight.g_idx = plan.g_idx;
}

}  // namespace

Weight read_weight(const isobit_gptq_weight* given, const isobit_gptq_plan* plan) {
  Weight weight = read_struct(given, "weight");
  check_format(weight);
  require_size(weight.rows, "weight.rows");
  require_size(weight.columns, "weight.columns");
  require_size(weight.groups, "weight.groups");
  settle_groups(weight, weight.g_idx != nullptr || plan != nullptr);
  require_product(weight.rows, weight.columns, "weight.rows x weight.columns");
  require_product(weight.groups, weight.columns, "weight.groups x weight.columns");
  if (plan != nullptr) apply_plan(weight, *plan);
  if (weight.format == ISOBIT_GPTQ_V1_GPTQMODEL && weight.bits == 3) weight.format = ISOBIT_GPTQ_V1;
  return weight;
}

void require_tensors(const Weight& weight) {
  require_pointer(weight.qweight, "weight.qweight");
  require_pointer(weight.qzeros, "weight.qzeros");
  require_pointer(weight.scales, "weight.scales");
}

void require_plan_of_device(const isobit_gptq_plan* plan, const Device& device) {
  require(plan == nullptr || (plan->backend == device.backend && plan->device == device.index),
          "plan was made for another back end or device");
}

}  // namespace isobit::gptq
