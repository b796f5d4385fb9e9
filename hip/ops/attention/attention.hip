// The launches of attention: the variant's kernel, and a join if it shares out the keys.
#include <algorithm>

#include "ops/attention/join_kernel.h"
#include "ops/attention/operators.h"
#include "ops/attention/ring_kernel.h"
#include "ops/attention/tile_kernel.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using namespace attention;
using Op = op::attention;

int64_t blocks_with_work(const Attend& work, int block_rows) {
  return int64_t{std::max(work.sequences, ceil_div(work.tokens * work.group.value(), block_rows))} *
         work.cache.heads.value() * slices_of(work);
}

// Enough for a block on each multiprocessor. The lengths are not known here, so this goes by the
// most that they can be.
int32_t pieces_for(const Attend& work, int block_rows, int64_t blocks_at_once) {
  const int64_t blocks = blocks_with_work(work, block_rows);
  return static_cast<int32_t>(std::max<int64_t>(
      1, std::min<int64_t>({blocks_at_once / blocks, work.most_tiles, work.records.per_query})));
}

template <int kVariant, class Kernel>
void attend_with(const Call& call, Attend work) {
  work.pieces = pieces_for(work, Kernel::kRows, call.device.multiprocessors);
  work.later_pieces = work.pieces.value() - 1;
  platform::launch<Op, kVariant, Kernel>(
      call, {Item::count(work, Kernel::kRows) * slices_of(work), work.pieces.value()}, work);
  if (!work.is_split()) return;
  platform::launch<Op, kGeneric, JoinKernel>(
      call, {int64_t{work.tokens} * work.heads(), slices_of(work)}, work);
}

template <int kVariant>
void attend(const Call& call, const Attend& work) {
  constexpr Design kDesign = kVariants[kVariant].design;
  constexpr int kGroups = kVariants[kVariant].groups;
  if constexpr (kDesign != Design::kRing) {
    attend_with<kVariant, TileKernel<kDesign == Design::kTile>>(call, work);
  } else if (std::max(work.cache.width(), work.cache.value_width()) <= 64) {
    attend_with<kVariant, RingKernel<RingShape{kGroups, kGroups, 1, 1}>>(call, work);
  } else if (work.cache.width() <= 128) {
    if constexpr (kGroups == 1) {
      using Paired = RingKernel<RingShape{1, 1, 2, 2, true}>;
      if (blocks_with_work(work, Paired::kRows) > call.device.multiprocessors) {
        return attend_with<kVariant, Paired>(call, work);
      }
    }
    attend_with<kVariant, RingKernel<RingShape{kGroups, kGroups, 2, 2}>>(call, work);
  } else {
    attend_with<kVariant, RingKernel<RingShape{kGroups, kGroups, 4, 2}>>(call, work);
  }
}

void launch_attention(const Call& call, const Attend& work) {
  platform::with_variant<Op>(call.variant,
                             [&](auto variant) { attend<decltype(variant)::value>(call, work); });
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(attention, launch_attention);

}  // namespace isobit
