// Adds the partials of K's shards. A thread owns single outputs, and keeps the tree's order.
#include <algorithm>

#include "device/trees.h"
#include "ops/matmul/output.h"
#include "ops/matmul/rounding.h"
#include "runtime/launch.h"

namespace isobit {
namespace matmul {
inline namespace ISOBIT_TARGET {

struct CombineKernel {
  static constexpr int kThreads = 256;
  using Params = Combination;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Combination& given, Shared& /*shared*/) {
    const int64_t outputs = given.output.outputs;
    const bool aligned = device::is_aligned_for<float>(given.partials);
    const int64_t n = int64_t{blockIdx.x} * kThreads + threadIdx.x;
    for (int64_t row = blockIdx.y; row < given.rows && n < outputs; row += gridDim.y) {
      const int32_t expert = given.routing.expert_of(row);
      if (!given.routing.has(expert)) {
        store_rounded(given.output, row, n, value_without_expert(expert));
        continue;
      }
      const float sum = device::sum_tree(given.shards, [&](int shard) {
        return device::read_array<float>(given.partials, (shard * given.rows + row) * outputs + n,
                                         aligned);
      });
      finish(given.output, expert, row, n, sum);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace matmul

namespace {

void launch_combine(const Call& call, const matmul::Combination& given) {
  using Kernel = matmul::CombineKernel;
  constexpr int64_t kMostRowsAtOnce = 1024;
  const platform::Grid grid{ceil_div(given.output.outputs, Kernel::kThreads),
                            std::min(given.rows, kMostRowsAtOnce)};
  platform::launch<op::matmul_combine, kGeneric, Kernel>(call, grid, given);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(matmul_combine, launch_combine);

}  // namespace isobit
