// Sizes the grids of the recurrent-state kernels.
#include <algorithm>

#include "base/arguments.h"
#include "ops/state/gather.h"
#include "ops/state/operators.h"
#include "ops/state/plan.h"

namespace isobit {
namespace {

template <int kVariant>
void launch_variant(const Call& call, const state::Gather& gather) {
  using Kernel = state::GatherKernel<kVariant>;
  int64_t blocks = int64_t{call.device.multiprocessors} *
                   state::kGatherVariants[kVariant].blocks_per_multiprocessor;
  if (gather.table == nullptr) {
    // One layer's size is known here, and with it about the most work that a plan could ask for.
    const int64_t moves = gather.in_place ? gather.header.rows : gather.header.gathered_rows;
    blocks = std::min(blocks, gather.header.tiles * moves);
  }
  platform::launch<op::state_gather, kVariant, Kernel>(call, {std::max<int64_t>(blocks, 1)},
                                                       gather);
}

void launch_gather(const Call& call, const state::Gather& gather) {
  const bool aligned = is_aligned(gather.plan, alignof(state::PlanHeader)) &&
                       is_aligned(gather.table, alignof(state::TableHeader));
  platform::with_variant<op::state_gather>(aligned ? call.variant : kGeneric, [&](auto variant) {
    launch_variant<decltype(variant)::value>(call, gather);
  });
}

void launch_plan(const Call& call, const op::state_plan::Problem& problem) {
  platform::launch<op::state_plan, kGeneric, state::PlanKernel>(call, {}, problem);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(state_gather, launch_gather);
ISOBIT_DEFINE_LAUNCHER(state_plan, launch_plan);

}  // namespace isobit
