// The launch of `rope`.
#include <algorithm>

#include "ops/rope/kernel.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using device::kRun;
using rotary::Turning;

bool has_whole_runs(const Turning& work) {
  const auto is_aligned = [](const rotary::Heads& heads) {
    return heads.is_aligned() && heads.head_stride * heads.size() % 16 == 0;
  };
  return work.width % kRun == 0 && work.pairs * (work.interleaved ? 2 : 1) % kRun == 0 &&
         is_aligned(work.x) && is_aligned(work.y);
}

template <int kVariant>
void launch_as(const Call& call, const Turning& work) {
  using Kernel = rotary::RopeKernel<kVariant>;
  const uint32_t turners = ceil_div(work.pairs, kRun);
  const uint32_t per_head = turners + ceil_div(work.copied(), 2 * kRun);
  if (per_head == 0) return;
  const uint32_t per_token = per_head * work.heads;
  const uint32_t tokens = std::clamp<uint32_t>(Kernel::kThreads / per_token, 1, work.tokens);
  platform::launch<op::rope, kVariant, Kernel>(
      call, {ceil_div(work.tokens, tokens), ceil_div(per_token, Kernel::kThreads)},
      {work, turners, per_head, per_token, tokens});
}

void launch_rope(const Call& call, const Turning& work) {
  platform::with_variant<op::rope>(
      has_whole_runs(work) && work.x.dtype == ISOBIT_BF16 ? call.variant : kGeneric,
      [&](auto variant) { launch_as<decltype(variant)::value>(call, work); });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(rope, launch_rope);

}  // namespace isobit
