// Plans. A g_idx is a few thousand integers, so the host examines it.
#include <algorithm>
#include <vector>

#include "base/description/checker.h"
#include "formats/gptq_description.h"
#include "platform/copy.h"
#include "runtime/dispatch.h"

namespace isobit::gptq {
namespace {

Weight read_weight(const Weight* given) {
  static const CheckedStruct<Weight> weights(describe_weight, "weight", "weight.");
  return settled(weights.read(given), "weight");
}

int64_t plan_bytes(const Weight& weight) {
  return weight.g_idx == nullptr ? 0 : weight.rows * int64_t{sizeof(int32_t)};
}

// The size for which row k is in group k / size, or 0 if there is none.
int64_t sequential_group_size(const std::vector<int32_t>& g_idx) {
  const int64_t size = std::ranges::count(g_idx, 0);
  for (int64_t k = 0; size > 0 && k < std::ssize(g_idx); ++k) {
    if (g_idx[k] != k / size) return 0;
  }
  return size;
}

isobit_gptq_plan make_plan(const Device& device, const isobit_gptq_plan_args& args,
                           isobit_stream stream) {
  const Weight weight = read_weight(args.weight);
  isobit_gptq_plan plan{device.backend, device.index,      weight.rows,
                        weight.groups,  weight.group_size, nullptr};
  const int64_t bytes = plan_bytes(weight);
  require(args.buffer_bytes >= bytes, "buffer_bytes is ", args.buffer_bytes, "; the plan needs ",
          bytes);
  if (bytes == 0) return plan;
  require_pointer(args.buffer, "buffer");

  std::vector<int32_t> g_idx(weight.rows);
  copy_and_wait(device, g_idx.data(), weight.g_idx, bytes, stream);
  for (int64_t k = 0; k < weight.rows; ++k) {
    require(g_idx[k] >= 0 && g_idx[k] < weight.groups, "weight.g_idx[", k, "] is ", g_idx[k],
            "; the groups are 0 to ", weight.groups - 1);
  }
  plan.group_size = sequential_group_size(g_idx);
  if (plan.group_size == 0) {
    copy_and_wait(device, args.buffer, g_idx.data(), bytes, stream);
    plan.g_idx = static_cast<const int32_t*>(args.buffer);
  }
  return plan;
}

}  // namespace
}  // namespace isobit::gptq

isobit_status isobit_gptq_plan_bytes(const isobit_gptq_weight* weight, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = gptq::plan_bytes(gptq::read_weight(weight));
  });
}

isobit_status isobit_gptq_plan_create(const isobit_context* context,
                                      const isobit_gptq_plan_args* args, isobit_stream stream,
                                      isobit_gptq_plan** plan) {
  using namespace isobit;
  if (plan != nullptr) *plan = nullptr;
  return guarded(__func__, [&] {
    require_usable(context);
    const isobit_gptq_plan_args given = read_struct(args);
    require(plan != nullptr, "plan is null");
    *plan = new isobit_gptq_plan(gptq::make_plan(context->device, given, stream));
  });
}

void isobit_gptq_plan_destroy(isobit_gptq_plan* plan) { delete plan; }

isobit_status isobit_gptq_plan_get_info(const isobit_gptq_plan* plan, isobit_gptq_plan_info* info) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(plan, "plan");
    require_pointer(info, "info");
    require(info->struct_size >= sizeof *info, "info.struct_size is ", info->struct_size,
            "; set it to the size of the struct (", sizeof *info, ")");
    info->group_size = plan->group_size;
  });
}
