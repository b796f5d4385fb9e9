// The launches of route and expert_sum.
#include <algorithm>

#include "base/arguments.h"
#include "ops/routing/route_kernel.h"
#include "ops/routing/sum_kernels.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using namespace routing;

void launch_route(const Call& call, const isobit_route_args& args) {
  platform::launch<op::route, kGeneric, RouteKernel>(
      call, {ceil_div(args.tokens, RouteKernel::kTokens)}, args);
}

template <int kVariant, class Kernel>
void launch_sum_kernel(const Call& call, const isobit_expert_sum_args& args) {
  platform::launch<op::expert_sum, kVariant, Kernel>(
      call, {ceil_div(args.hidden, Kernel::kColumns), std::min(args.tokens, platform::kMaxGridY)},
      args);
}

bool allows_vectors(const isobit_expert_sum_args& args) {
  return (args.hidden | args.x_stride | args.y_stride) % 8 == 0 && is_aligned(args.x, 16) &&
         is_aligned(args.y, 16) && is_aligned(args.weights, 4);
}

void launch_sum(const Call& call, const isobit_expert_sum_args& args) {
  const int chosen = allows_vectors(args) ? call.variant : kGeneric;
  platform::with_variant<op::expert_sum>(chosen, [&](auto variant) {
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant == kGeneric) {
      launch_sum_kernel<kGeneric, GenericSumKernel>(call, args);
    } else {
      numerics::with_float_format(args.x_dtype, [&](auto format) {
        launch_sum_kernel<kVariant, VectorSumKernel<decltype(format), kVariant>>(call, args);
      });
    }
  });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(route, launch_route);
ISOBIT_DEFINE_LAUNCHER(expert_sum, launch_sum);

}  // namespace isobit
