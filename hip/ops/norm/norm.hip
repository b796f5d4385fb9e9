// The launch of either norm.
#include <algorithm>
#include <bit>

#include "ops/norm/kernel.h"
#include "ops/norm/layer_kernel.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using norm::Form;
using norm::Norm;

bool has_whole_runs(const Norm& work) {
  return work.width % device::kRun == 0 &&
         std::ranges::all_of(
             std::array{work.x, work.residual, work.sum, work.weight, work.bias, work.y},
             &numerics::Rows::is_aligned);
}

template <class Op, int kVariant, Form kForm = Form::kAny>
void launch_as(const Call& call, const Norm& work) {
  using Kernel = norm::NormKernel<kVariant, kForm>;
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

template <class Op, int kVariant, isobit_dtype kType>
void launch_layer(const Call& call, const Norm& work) {
  using Kernel = norm::LayerKernel<kType>;
  const auto stretches =
      std::bit_ceil(static_cast<unsigned>(ceil_div(work.width, Kernel::kStretch)));
  if (stretches > Kernel::kStretches || !has_whole_runs(work)) {
    return launch_as<Op, kGeneric>(call, work);
  }
  platform::launch<Op, kVariant, Kernel>(
      call, {ceil_div(int64_t{work.rows} * stretches, Kernel::kStretches)},
      {work, std::countr_zero(stretches)});
}

// Each variant is built for the forms that gain by it.
template <class Op, int kVariant>
void launch_form(const Call& call, const Norm& work) {
  constexpr int kRuns = norm::kVariants[kVariant].runs;
  const Form form = form_of(work);
  if constexpr (kRuns == 1) {
    if (form == Form::kStream) return launch_as<Op, kVariant, Form::kStream>(call, work);
  }
  if constexpr (kRuns == 1 || kRuns == 4) {
    if (form == Form::kRmsBf16) return launch_as<Op, kVariant, Form::kRmsBf16>(call, work);
  }
  if constexpr (kRuns == 4) {
    if (form == Form::kRmsF16) return launch_as<Op, kVariant, Form::kRmsF16>(call, work);
  }
  if constexpr (kRuns == 4 && std::is_same_v<Op, op::layer_norm>) {
    if (form == Form::kLayerBf16) return launch_layer<Op, kVariant, ISOBIT_BF16>(call, work);
    if (form == Form::kLayerF16) return launch_layer<Op, kVariant, ISOBIT_F16>(call, work);
  }
  launch_as<Op, kRuns == 4 ? kGeneric : kVariant>(call, work);
}

template <class Op>
void launch_norm(const Call& call, const Norm& work) {
  platform::with_variant<Op>(
      call.variant, [&](auto variant) { launch_form<Op, decltype(variant)::value>(call, work); });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(rms_norm, launch_norm<op::rms_norm>);
ISOBIT_DEFINE_LAUNCHER(layer_norm, launch_norm<op::layer_norm>);

}  // namespace isobit
