// The launches of one product: routing if it is grouped, rounding x, and the variant's kernel.
#include <algorithm>
#include <type_traits>

#include "core/arguments.h"
#include "matmul/round_kernel.h"
#include "matmul/route_kernel.h"
#include "matmul/split_kernel.h"
#include "matmul/tiled_kernel.h"

namespace isobit {
namespace {

using namespace matmul;
using Op = op::lut_matmul;

// These two kernels serve every variant.
void prepare_x(const Call& call, const Product& product) {
  const int slots = kVariants[call.variant].slots;
  if (product.routing.experts != 0) {
    const int64_t batches = most_batches(product.rows, product.routing.experts, slots);
    platform::launch<Op, kGeneric, RouteKernel>(call, {},
                                                {product, slots, static_cast<int32_t>(batches)});
  }
  const int64_t across = std::max<int64_t>(
      1, ceil_div(product.weight.inputs(), RoundKernel::kThreads * RoundKernel::kEach));
  const int64_t row_bytes = product.x_stride * numerics::float_bytes(product.x_dtype);
  const bool vectors =
      is_aligned(product.x, sizeof(platform::Vector)) && row_bytes % sizeof(platform::Vector) == 0;
  platform::launch<Op, kGeneric, RoundKernel>(call, {across * product.rows},
                                              {product, static_cast<uint32_t>(across), vectors});
}

template <int kVariant, class Decoder>
void multiply(const Call& call, const Product& product) {
  using Kernel = std::conditional_t<kVariants[kVariant].scheme == Scheme::kSplit,
                                    SplitKernel<kVariant, Decoder>, TiledKernel<kVariant, Decoder>>;
  Work work(product, Kernel::kSlots);
  const int64_t batches = most_batches(product.rows, product.routing.experts, Kernel::kSlots);
  prepare_x(call, product);
  for (; work.first_batch < batches; work.first_batch += platform::kMaxGridY) {
    const platform::Grid grid{Kernel::blocks_across(product),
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
