// The launch of either norm.
#include <algorithm>
#include <bit>

#include "ops/norm/kernel.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using norm::Norm;

bool has_whole_runs(const Norm& work) {
  return work.width % device::kRun == 0 &&
         std::ranges::all_of(
             std::array{work.x, work.residual, work.sum, work.weight, work.bias, work.y},
             &numerics::Rows::is_aligned);
}

template <class Op, int kVariant>
void launch_as(const Call& call, const Norm& work) {
  using Kernel = norm::NormKernel<kVariant>;
  constexpr int kTeams = Kernel::Teams::kTeams;
  const auto places = static_cast<int>(std::bit_ceil(static_cast<unsigned>(work.chunks())));
  if constexpr (kVariant != kGeneric) {
    if (places > Kernel::kPlaces || !has_whole_runs(work)) {
      return launch_as<Op, kGeneric>(call, work);
    }
  }
  const int room = Kernel::kWhole ? Kernel::kPlaces : kTeams;
  const int shift = std::countr_zero(static_cast<unsigned>(std::clamp(room / places, 1, kTeams)));
  const int32_t rows = std::max(work.rows, work.rounded.slots);
  platform::launch<Op, kVariant, Kernel>(call, {ceil_div(rows, 1 << shift)}, {work, shift});
}

template <class Op>
void launch_norm(const Call& call, const Norm& work) {
  platform::with_variant<Op>(
      call.variant, [&](auto variant) { launch_as<Op, decltype(variant)::value>(call, work); });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(rms_norm, launch_norm<op::rms_norm>);
ISOBIT_DEFINE_LAUNCHER(layer_norm, launch_norm<op::layer_norm>);

}  // namespace isobit
