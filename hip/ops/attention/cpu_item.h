// Attention on the CPU, for one item.
#include "ops/attention/cpu_block.h"
#include "ops/attention/cpu_few.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

// Apart, since each has a large frame.
template <class Queries>
HWY_NOINLINE void attend_with(const Attend& work, const Item& item) {
  Queries queries(work, item);
  const Range tiles = item.keys.tiles();
  for (int32_t tile = tiles.begin; tile < tiles.end; ++tile) queries.add_tile(tile);
  queries.write();
}

inline void attend_to_item(const Attend& work, const Item& item) {
  (Few::takes(work, item) ? attend_with<Few> : attend_with<Block>)(work, item);
}

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
