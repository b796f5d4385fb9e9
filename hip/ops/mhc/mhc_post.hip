#include "ops/mhc/launches.h"
#include "ops/mhc/operators.h"

namespace isobit {
namespace {

using Op = op::mhc_post;

void launch(const Call& call, const Op::Problem& problem) {
  mhc::with_kernel_types<Op>(call, problem.dtype, [&](auto format, auto variant) {
    using Format = decltype(format);
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant != kGeneric) {
      using Kernel = mhc::PostKernel<Format, Op::kVariants[kVariant].threads>;
      if (mhc::suits_tuned_kernels(problem)) {
        return mhc::launch_post_kernel<Op, kVariant, Kernel>(call, problem);
      }
    }
    mhc::launch_post_kernel<Op, kGeneric, mhc::GenericPostKernel<Format>>(call, problem);
  });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(mhc_post, launch);

}  // namespace isobit
