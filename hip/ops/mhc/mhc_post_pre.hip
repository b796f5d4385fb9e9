#include "ops/mhc/launches.h"
#include "ops/mhc/operators.h"

namespace isobit {
namespace {

using Op = op::mhc_post_pre;

template <int kVariant, class Format>
void launch_tuned(const Call& call, const Op::Problem& both) {
  // Blocks that share a slice all read its residual, so none of them may overwrite it.
  if constexpr (Op::kVariants[kVariant].staging.rows < mhc::projection_rows(mhc::kStreams)) {
    if (both.post.out.data == both.post.residual.data) {
      mhc::launch_post_kernel<Op, kVariant, mhc::PostKernel<Format, 128>>(call, both.post);
      return mhc::launch_tuned_pre<Op, kVariant, Format, false>(call, both);
    }
  }
  mhc::launch_tuned_pre<Op, kVariant, Format, true>(call, both);
}

void launch(const Call& call, const Op::Problem& both) {
  mhc::with_kernel_types<Op>(call, both.pre.dtype, [&](auto format, auto variant) {
    using Format = decltype(format);
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant != kGeneric) {
      if (mhc::suits_tuned_kernels(both.post) && mhc::suits_tuned_kernels(both.pre)) {
        return launch_tuned<kVariant, Format>(call, both);
      }
    }
    mhc::launch_post_kernel<Op, kGeneric, mhc::GenericPostKernel<Format>>(call, both.post);
    mhc::launch_generic_pre<Op, Format>(call, both.pre);
  });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(mhc_post_pre, launch);

}  // namespace isobit
