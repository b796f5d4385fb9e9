// Chooses gptq_dequantize's kernel.
#include "base/arguments.h"
#include "ops/gptq/element_kernel.h"
#include "ops/gptq/operators.h"
#include "ops/gptq/tile_kernel.h"

namespace isobit {
namespace gptq {
namespace {

using Op = op::gptq_dequantize;

bool suits_tiles(const Block& block) {
  // Keeps a position in bits within 32 bits.
  constexpr int64_t kLargestExtent = 1 << 28;
  const Weight& weight = block.weight;
  const int64_t bounds =
      weight.columns | block.first_row | block.row_count | block.first_column | block.column_count;
  const auto aligned = [](auto... pointers) {
    return (is_aligned(pointers, sizeof(platform::Vector)) && ...);
  };
  return bounds % kTile == 0 &&
         std::max({weight.rows, weight.columns, weight.groups}) <= kLargestExtent &&
         aligned(weight.qweight, weight.scales, weight.g_idx, block.out) &&
         is_aligned(weight.qzeros, sizeof(uint32_t));
}

AlignedBlock narrowed(const Block& block) {
  const auto narrow = [](int64_t value) { return static_cast<uint32_t>(value); };
  const Weight& weight = block.weight;
  const uint32_t bits = weight.bits;
  const uint32_t ones =
      weight.format == ISOBIT_GPTQ_V1 ? 1 | 1U << bits | 1U << 2 * bits | 1U << 3 * bits : 0;
  return {{.qweight = static_cast<const uint32_t*>(weight.qweight),
           .qzeros = static_cast<const uint32_t*>(weight.qzeros),
           .scales = weight.scales,
           .g_idx = reinterpret_cast<const uint32_t*>(weight.g_idx),
           .scale_dtype = weight.scale_dtype,
           .columns = narrow(weight.columns),
           .words_across = narrow(words_across(weight)),
           .groups = narrow(weight.groups),
           .group_size = narrow(weight.group_size),
           .bits = bits,
           .mask = (1U << bits) - 1,
           .zero_word_addend = zero_word_addend(weight),
           .zero_field_ones = ones,
           .zero_field_tops = ones << (bits - 1)},
          narrow(block.first_row),
          narrow(block.row_count),
          narrow(block.first_column),
          narrow(block.column_count),
          static_cast<platform::Vector*>(block.out)};
}

// How far ahead to prefetch: far enough for the codes to arrive, and near enough that the stores do
// not evict them first.
int64_t elements_ahead(const Block& block) {
  constexpr int64_t kTrafficBytes = 10'500'000;
  return 8 * kTrafficBytes / (8 * numerics::float_bytes(block.dtype) + block.weight.bits);
}

// These return false if the variant cannot take the block.
template <class Tiles, class Out, int kVariant>
bool launch_tiles(const Call& call, const Block& block) {
  using Kernel = TileKernel<Tiles, Out, kVariant>;
  AlignedBlock params = narrowed(block);
  const platform::Grid grid = Kernel::grid(params);
  if (grid.x > platform::kMaxGridThreadsX / Kernel::kThreads || grid.y > platform::kMaxGridY)
    return false;
  const int64_t blocks_ahead = elements_ahead(block) / Kernel::kElementsPerBlock;
  params.ahead_x = static_cast<uint32_t>(blocks_ahead % grid.x);
  params.ahead_y = static_cast<uint32_t>(blocks_ahead / grid.x);
  platform::launch<Op, kVariant, Kernel>(call, grid, params);
  return true;
}

template <class Out, int kVariant>
bool launch_variant(const Call& call, const Block& block) {
  if (block.layout != kVariants[kVariant].layout || !suits_tiles(block)) return false;
  const bool awq = block.weight.format == ISOBIT_GPTQ_AWQ;
  if constexpr (kVariants[kVariant].groups == Groups::kSequential) {
    if (!tiles_share_a_group(block.weight)) return false;
    return awq ? launch_tiles<SequentialTiles<AwqPacking>, Out, kVariant>(call, block)
               : launch_tiles<SequentialTiles<GptqPacking>, Out, kVariant>(call, block);
  } else {
    if (awq) return false;
    bool launched = false;
    numerics::with_float_format(block.weight.scale_dtype, [&](auto scale) {
      launched = launch_tiles<IndexedTiles<decltype(scale)>, Out, kVariant>(call, block);
    });
    return launched;
  }
}

template <class Out>
void launch_as(const Call& call, const Block& block) {
  bool launched = false;
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant != kGeneric) launched = launch_variant<Out, kVariant>(call, block);
  });
  if (launched) return;
  using Kernel = ElementKernel<Out>;
  platform::launch<Op, kGeneric, Kernel>(call, Kernel::grid(block), block);
}

void launch(const Call& call, const Block& block) {
  numerics::with_float_format(block.dtype,
                              [&](auto out) { launch_as<decltype(out)>(call, block); });
}

}  // namespace
}  // namespace gptq

ISOBIT_DEFINE_LAUNCHER(gptq_dequantize, gptq::launch);

}  // namespace isobit
