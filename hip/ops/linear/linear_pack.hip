// The kernels that run seldom or are short: packing, expanding, and finishing the totals of shards.
#include <algorithm>

#include "ops/linear/operators.h"
#include "ops/linear/pack_kernel.h"
#include "ops/linear/values.h"
#include "runtime/launch.h"

namespace isobit {
namespace linear {
inline namespace ISOBIT_TARGET {

// A block has one output of one matrix at a time.
struct ExpandKernel {
  static constexpr int kThreads = 256;
  static constexpr bool kWritesWeights = true;
  using Params = Expansion;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Expansion& work, Shared& /*shared*/) {
    for (int32_t output = blockIdx.x; output < work.weight.outputs; output += gridDim.x) {
      for (int32_t column = threadIdx.x; column < work.weight.inputs; column += kThreads) {
        expand_one(work, blockIdx.y, output, column);
      }
    }
  }
};

// A block has a piece of one row, and works out the row's unit for itself.
struct FinishKernel {
  static constexpr int kThreads = RowBlock::kThreads;
  static constexpr int kOutputs = 8 * kThreads;
  using Params = Finishing;
  using Shared = RowBlock::Shared;

  ISOBIT_DEVICE static void run(const Finishing& work, Shared& shared) {
    const RowBlock block(0, shared);
    const float unit = block.unit([&](const auto& body) {
      block.for_each_index(work.shards.count(), [&](int index) {
        body(work.shards.at(block.row() / work.routing.top_k, index));
      });
    });
    for (int i = threadIdx.x; i < kOutputs; i += kThreads) {
      const int32_t output = blockIdx.y * kOutputs + i;
      if (output < work.product.weight.outputs) work.write(block.row(), output, unit);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace linear

namespace {

using namespace linear;

template <PackFrom kFrom>
void pack_from(const Call& call, const Packing& packing) {
  using Kernel = PackKernel<kFrom>;
  const int64_t blocks = packing.weight.tiles() * kTileOutputs >> Kernel::shift_for(packing.weight);
  platform::launch<op::linear_pack, kGeneric, Kernel>(call, {std::max<int64_t>(blocks, 1)},
                                                      packing);
}

void launch_pack(const Call& call, const Packing& packing) {
  if (packing.format == ISOBIT_LINEAR_DENSE) return pack_from<PackFrom::kFloats>(call, packing);
  if (has_ggml_integers(packing.format)) return pack_from<PackFrom::kGgml>(call, packing);
  if (packing.weight.coding != Coding::kDense) return pack_from<PackFrom::kCodes>(call, packing);
  pack_from<PackFrom::kScaledCodes>(call, packing);
}

void launch_expand(const Call& call, const Expansion& work) {
  platform::launch<op::linear_expand, kGeneric, ExpandKernel>(
      call, {std::min(work.weight.outputs, 1 << 20), work.weight.matrices}, work);
}

void launch_finish(const Call& call, const Finishing& work) {
  platform::launch<op::linear_finish, kGeneric, FinishKernel>(
      call, {work.product.rows, ceil_div(work.product.weight.outputs, FinishKernel::kOutputs)},
      work);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(linear_pack, launch_pack);
ISOBIT_DEFINE_LAUNCHER(linear_expand, launch_expand);
ISOBIT_DEFINE_LAUNCHER(linear_finish, launch_finish);

}  // namespace isobit
