// The operators are in one file, so that the kernels that they share are built once.
#include "ops/mhc/grid_launches.h"
#include "ops/mhc/operators.h"

namespace isobit {
namespace {

void launch_post(const Call& call, const mhc::PostProblem& problem) {
  using Op = op::mhc_post;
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

template <int kVariant, class Format>
void launch_tuned_post_pre(const Call& call, const mhc::PostPreProblem& both) {
  using Op = op::mhc_post_pre;
  // Blocks that share a slice all read its residual, so none of them may overwrite it.
  if constexpr (Op::kVariants[kVariant].staging.shares_slices()) {
    if (both.post.out.data == both.post.residual.data) {
      mhc::launch_post_kernel<Op, kVariant, mhc::PostKernel<Format, mhc::kSeparatePostThreads>>(
          call, both.post);
      return mhc::launch_tuned_pre<Op, kVariant, Format, false>(call, both);
    }
  }
  mhc::launch_tuned_pre<Op, kVariant, Format, true>(call, both);
}

void launch_post_pre(const Call& call, const mhc::PostPreProblem& both) {
  using Op = op::mhc_post_pre;
  const bool suits = mhc::suits_tuned_kernels(both.post) && mhc::suits_tuned_kernels(both.pre);
  mhc::with_kernel_types<Op>(call, both.pre.dtype, [&](auto format, auto variant) {
    using Format = decltype(format);
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (Op::kVariants[kVariant].is_for_grid()) {
      if (suits && both.pre.is_on_grid()) {
        return mhc::launch_on_grid<Op, kVariant, Format>(call, both.post, both.pre);
      }
    } else if constexpr (kVariant != kGeneric) {
      if (suits && !both.pre.is_on_grid())
        return launch_tuned_post_pre<kVariant, Format>(call, both);
    }
    mhc::launch_post_kernel<Op, kGeneric, mhc::GenericPostKernel<Format>>(call, both.post);
    mhc::launch_generic_pre<Op, Format>(call, both.pre);
  });
}

void launch_pack(const Call& call, const mhc::PackProblem& problem) {
  platform::launch<op::mhc_pack, kGeneric, mhc::PackKernel>(call, {problem.chunks()}, problem);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(mhc_pre, mhc::launch_pre<op::mhc_pre>);
ISOBIT_DEFINE_LAUNCHER(mhc_post, launch_post);
ISOBIT_DEFINE_LAUNCHER(mhc_post_pre, launch_post_pre);
ISOBIT_DEFINE_LAUNCHER(mhc_head, mhc::launch_pre<op::mhc_head>);
ISOBIT_DEFINE_LAUNCHER(mhc_pack, launch_pack);

}  // namespace isobit
