// The launches of one product: routing if it is grouped, rounding x, and the variant's kernel.
#include <algorithm>

#include "ops/linear/operators.h"
#include "ops/linear/ring_kernel.h"
#include "ops/linear/round_kernel.h"
#include "ops/linear/route_kernel.h"
#include "ops/linear/tile_kernel.h"
#include "runtime/launch_clusters.h"

namespace isobit {
namespace {

using namespace linear;
using Op = op::linear;

template <class Owner>
void round_rows(const Call& call, const Rounding& rounding, const Product& product) {
  const int shift = RoundKernel::shift_for(rounding.rows);
  platform::launch<Owner, kGeneric, RoundKernel>(
      call, {rounding.rounded.slots >> shift},
      {rounding, shift, product.weight.outputs, product.output, product.weights_ready});
}

// Returns the most batches that there can be.
int32_t prepare_x(const Call& call, const Multiplication& work, int batch_size) {
  const Rounding& rounding = work.rounding;
  if (rounding.routing.ids != nullptr) {
    platform::launch<Op, kGeneric, RouteKernel>(
        call, {RouteKernel::blocks_for(rounding.routing, rounding.rows)},
        {rounding.routing, rounding.rounded, rounding.rows, batch_size});
  }
  if (work.has_x) round_rows<Op>(call, rounding, work.product);
  return most_batches(rounding.rows, rounding.routing.experts, batch_size);
}

template <int kVariant, bool kWide>
void multiply_in_tiles(const Call& call, const Multiplication& work) {
  constexpr TileShape kShape = kVariants[kVariant].tile;
  constexpr int64_t kMostBlocks = 1 << 20;
  const int64_t items = int64_t{prepare_x(call, work, kShape.slots)} * work.product.weight.tiles();
  const int64_t blocks = std::min(items, kMostBlocks);
  if (is_ggml(work.product.weight.coding)) {
    platform::launch<Op, kVariant, TileKernel<kShape, kWide, Among::kGgml>>(call, {blocks},
                                                                            work.product);
  } else {
    platform::launch<Op, kVariant, TileKernel<kShape, kWide, Among::kCommon>>(call, {blocks},
                                                                              work.product);
  }
}

// False if the items fill half of the GPU as they are, or have too few chunks to pay for a cluster.
template <int kVariant, Coding kCoding>
bool multiply_in_clusters(const Call& call, const Product& product, int items) {
  constexpr RingShape kWhole = kVariants[kVariant].ring;
  using Kernel = RingKernel<kCoding, RingShape{kWhole.slots, kWhole.teams, kWhole.across, 1, true}>;
  if (product.is_grouped() || items == 0 || product.weight.chunks() < 4 * kWhole.teams)
    return false;
  // With many rows, two blocks spend more on exchanging their sums than they save on a short K.
  const int least = product.rows > 8 && product.weight.chunks() < 64 ? 3 : 2;
  for (int splits = kMostSplits; splits >= least; --splits) {
    if (items <= call.device.multiprocessors / splits &&
        items <= platform::resident_clusters<Op, kVariant, Kernel>(call.device, splits)) {
      platform::launch_clusters<Op, kVariant, Kernel>(call, {splits, items}, product);
      return true;
    }
  }
  return false;
}

// One block stays on each multiprocessor. Fewer will do if they take no more rounds.
template <int kVariant, Coding kCoding>
void multiply_in_rings(const Call& call, const Multiplication& work) {
  constexpr RingShape kShape = kVariants[kVariant].ring;
  const uint32_t most = call.device.multiprocessors;
  const Schedule plan(kShape, work.product, prepare_x(call, work, kShape.rows()), most);
  // Decoding, not memory, limits what one multiprocessor gets through.
  if constexpr (kCoding != Coding::kDense && kShape.slots == 16 && kShape.across == 1) {
    if (multiply_in_clusters<kVariant, kCoding>(call, work.product, plan.items())) return;
  }
  const uint32_t blocks = plan.halves() || work.product.is_grouped()
                              ? std::min(plan.items(), most)
                              : ceil_div(plan.items(), ceil_div(plan.items(), most));
  platform::launch<Op, kVariant, RingKernel<kCoding, kShape>>(call, {blocks}, work.product);
}

template <int kVariant, Coding... kCodings>
void multiply_codes(const Call& call, const Multiplication& work) {
  const Coding coding = work.product.weight.coding;
  ((coding == kCodings ? multiply_in_rings<kVariant, kCodings>(call, work) : void()), ...);
}

template <int kVariant>
void multiply(const Call& call, const Multiplication& work) {
  constexpr Serves kServes = kVariants[kVariant].serves;
  const Weight& weight = work.product.weight;
  const bool dense = weight.coding == Coding::kDense;
  if constexpr (kServes == Serves::kAny) {
    if (weight.terms == 2) return multiply_in_tiles<kVariant, true>(call, work);
  } else if (weight.terms == 2 || kServes == (dense ? Serves::kCoded : Serves::kDense)) {
    return multiply<kGeneric>(call, work);
  }
  if constexpr (kServes == Serves::kDense) {
    multiply_in_rings<kVariant, Coding::kDense>(call, work);
  } else if constexpr (kServes == Serves::kCoded) {
    multiply_codes<kVariant, Coding::kZeroPoint, Coding::kTable, Coding::kInt8, Coding::kFloat8,
                   Coding::kOffset4, Coding::kOffset5, Coding::kInt5, Coding::kInt6>(call, work);
  } else {
    multiply_in_tiles<kVariant, false>(call, work);
  }
}

void launch_product(const Call& call, const Multiplication& work) {
  platform::with_variant<Op>(call.variant,
                             [&](auto variant) { multiply<decltype(variant)::value>(call, work); });
}

void launch_round(const Call& call, const Rounding& rounding) {
  round_rows<op::linear_round>(call, rounding, {});
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(linear, launch_product);
ISOBIT_DEFINE_LAUNCHER(linear_round, launch_round);

}  // namespace isobit
