// The launches of one product: routing if it is grouped, rounding x, and the variant's kernel. A
// fused variant needs only the last.
#include <algorithm>
#include <type_traits>

#include "ops/matmul/round_kernel.h"
#include "ops/matmul/route_kernel.h"
#include "ops/matmul/split_kernel.h"
#include "ops/matmul/tiled_kernel.h"

namespace isobit {
namespace {

using namespace matmul;
using Op = op::lut_matmul;

// These two kernels serve every variant. Returns the number of batches.
int64_t prepare_x(const Call& call, const Product& product, int slots) {
  const int64_t batches = most_batches(product.rows, product.routing.experts, slots);
  if (product.routing.experts != 0) {
    platform::launch<Op, kGeneric, RouteKernel>(call, {},
                                                {product, slots, static_cast<int32_t>(batches)});
  }
  const int64_t across =
      std::max<int64_t>(1, ceil_div(product.weight.inputs(), RoundKernel::kInputs));
  platform::launch<Op, kGeneric, RoundKernel>(call, {across * product.rows},
                                              {product, static_cast<uint32_t>(across)});
  return batches;
}

template <int kVariant, class Decoder>
void multiply(const Call& call, const Product& product) {
  constexpr Variant kChosen = kVariants[kVariant];
  using Kernel = std::conditional_t<kChosen.scheme == Scheme::kTiled,
                                    TiledKernel<kVariant, Decoder>, SplitKernel<kVariant, Decoder>>;
  int slots = kChosen.slots;
  if constexpr (kChosen.scheme == Scheme::kFused) {
    slots = std::min(product.routing.experts == 0 ? slots : 1, rows_that_fuse(product.weight));
    if (slots == 0) return multiply<kGeneric, Decoder>(call, product);
  }
  const int64_t batches = kChosen.scheme == Scheme::kFused ? ceil_div(product.rows, slots)
                                                           : prepare_x(call, product, slots);
  Work work(product, slots, Kernel::tiles_for_block(product, batches, call.device.multiprocessors));
  for (; work.first_batch < batches; work.first_batch += platform::kMaxGridY) {
    const platform::Grid grid{ceil_div(product.weight.tiles(), work.tiles),
                              std::min(batches - work.first_batch, platform::kMaxGridY)};
    platform::launch<Op, kVariant, Kernel>(call, grid, work);
  }
}

void launch_product(const Call& call, const Product& product) {
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    with_decoder(product.weight, [&](auto tag) {
      multiply<decltype(variant)::value, typename decltype(tag)::Type>(call, product);
    });
  });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(lut_matmul, launch_product);

}  // namespace isobit
