// A thread owns single elements, so it can work in place.
#include <algorithm>

#include "device/convert.h"
#include "ops/scale/operators.h"
#include "runtime/launch.h"

namespace isobit {
inline namespace ISOBIT_TARGET {

template <class Format>
struct ScaleKernel {
  static constexpr int kThreads = 256;
  using Params = isobit_scale_args;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Params& args, Shared& /*shared*/) {
    const int64_t step = int64_t{gridDim.x} * kThreads;
    for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < args.count; i += step) {
      const float x = device::widen<Format>(load_unaligned<typename Format::Bits>(args.x, i));
      store_unaligned(args.y, i, device::round_to<Format>(x * args.factor));
    }
  }
};

static void launch_scale(const Call& call, const isobit_scale_args& args) {
  numerics::with_float_format(args.dtype, [&](auto format) {
    using Kernel = ScaleKernel<decltype(format)>;
    const int64_t blocks = std::min<int64_t>(ceil_div(args.count, Kernel::kThreads), 1 << 16);
    platform::launch<op::scale, kGeneric, Kernel>(call, {blocks}, args);
  });
}

}  // namespace ISOBIT_TARGET

ISOBIT_DEFINE_LAUNCHER(scale, launch_scale);

}  // namespace isobit
