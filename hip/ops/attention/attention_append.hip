// The launch of attention_append.
#include <algorithm>

#include "ops/attention/append_kernel.h"
#include "ops/attention/operators.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using namespace attention;

template <int kLanes>
void append_in_groups(const Call& call, const Append& work) {
  using Kernel = AppendKernel<kLanes>;
  constexpr int kTogether = 32 / kLanes;
  const bool fills_gpu = work.tokens >= 4 * call.device.multiprocessors;
  const int32_t each = fills_gpu ? std::clamp(work.cache.heads.value() / kTogether, 1, 8) : 1;
  const auto groups_for = [&](int32_t heads) {
    return ceil_div(heads, each * kTogether) * kTogether;
  };
  const int32_t key_groups = groups_for(work.cache.heads.value());
  const int32_t groups = key_groups + groups_for(work.query_heads);
  platform::launch<op::attention_append, kGeneric, Kernel>(
      call, {ceil_div(int64_t{work.tokens} * groups, Kernel::kThreads / kLanes)},
      {work, each, key_groups, groups});
}

void launch_append(const Call& call, const Append& work) {
  const int32_t runs = std::max(work.cache.key_runs, work.cache.value_runs);
  if (runs <= 8) return append_in_groups<8>(call, work);
  if (runs <= 16) return append_in_groups<16>(call, work);
  append_in_groups<32>(call, work);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(attention_append, launch_append);

}  // namespace isobit
