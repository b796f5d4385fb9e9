#include "formats/gptq_description.h"

namespace isobit::gptq {
namespace {

void settle_groups(Weight& weight, const char* name, bool indexed) {
  if (weight.group_size == -1) weight.group_size = std::max<int64_t>(weight.rows, 1);
  if (weight.group_size == 0 && indexed && weight.groups > 0) return;
  require(weight.group_size > 0, name, ".group_size is ", weight.group_size,
          "; it must be positive, or -1 for one group");
  weight.group_size = std::min(weight.group_size, std::max<int64_t>(weight.rows, 1));
  const int64_t needed = ceil_div(weight.rows, weight.group_size);
  require(indexed || weight.groups >= needed, name, ".groups is ", weight.groups, ", but ",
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

void describe_weight(Layout& d) {
  using Args = isobit_gptq_weight;
  d.choice(FIELD(format), {{"v1", ISOBIT_GPTQ_V1},
                           {"v1_gptqmodel", ISOBIT_GPTQ_V1_GPTQMODEL},
                           {"v2", ISOBIT_GPTQ_V2},
                           {"awq", ISOBIT_GPTQ_AWQ}});
  d.number(FIELD(bits)).one_of({2, 3, 4, 8});
  d.dtype(FIELD(scale_dtype));
  d.reserved(FIELD(reserved));
  d.extent(FIELD(rows));
  d.extent(FIELD(columns));
  d.number(FIELD(group_size));
  d.extent(FIELD(groups)).zero_means("ceil_div(rows, rows if group_size < 0 else group_size)");

  d.input(FIELD(scales), "scale_dtype", "groups, columns");
  d.input(FIELD(g_idx), "i32", "rows").optional();
  d.input(FIELD(qweight), "i32",
          "rows if format == 'awq' else ceil_div(rows * bits, 32), "
          "ceil_div(columns * bits, 32) if format == 'awq' else columns");
  d.input(FIELD(qzeros), "i32", "groups, ceil_div(columns * bits, 32)");

  d.rule("format != 'awq' or bits == 4", "$bits is {bits}; for AWQ it must be 4");
  d.rule("format != 'awq' or not g_idx", "$g_idx is set, but AWQ has no group index");
  d.rule(concat("rows * columns <= ", kMaxElements), "$rows x $columns is over 2^56");
  d.rule(concat("groups * columns <= ", kMaxElements), "$groups x $columns is over 2^56");
}

void uses_rows(Layout& d, const std::string& prefix, const std::string& first,
               const std::string& end, const std::string& planned) {
  const auto field = [&](const char* name) { return prefix + name; };
  const std::string across = concat("ceil_div(", field("columns"), " * ", field("bits"), ", 32)");
  const std::string awq = concat(" * ", across, " if ", field("format"), " == 'awq' else ");
  d.uses(field("qweight"),
         concat(first, awq, first, " * ", field("bits"), " // 32 * ", field("columns")),
         concat(end, awq, "ceil_div(", end, " * ", field("bits"), ", 32) * ", field("columns")));

  const std::string size = field("group_size");
  const std::string in_any = concat(" if ", field("g_idx"), " or ", planned, " or ", size, " < 0");
  const std::string first_group = concat("(0", in_any, " else ", first, " // ", size, ") * ");
  const std::string end_group =
      concat("(", field("groups"), in_any, " else ceil_div(", end, ", ", size, ")) * ");
  d.uses(field("scales"), first_group + field("columns"), end_group + field("columns"));
  d.uses(field("qzeros"), first_group + across, end_group + across);
}

Weight settled(Weight weight, const char* name, const isobit_gptq_plan* plan) {
  settle_groups(weight, name, weight.g_idx != nullptr || plan != nullptr);
  if (plan != nullptr) apply_plan(weight, *plan);
  if (weight.format == ISOBIT_GPTQ_V1_GPTQMODEL && weight.bits == 3) weight.format = ISOBIT_GPTQ_V1;
  return weight;
}

}  // namespace isobit::gptq
