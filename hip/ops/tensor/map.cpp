#include "ops/tensor/map.h"

#include <utility>

namespace isobit::tensor {
namespace {

Offsets times(const Offsets& strides, int64_t steps) {
  return {strides.x * steps, strides.other * steps, strides.y * steps};
}

void append(Map& map, int32_t size, const Offsets& strides) {
  if (size == 1) return;
  map.count *= size;
  if (map.rank > 0) {
    Dimension& last = map.dimensions[map.rank - 1];
    if (strides == times(last.strides, last.size)) {
      last.size *= size;
      return;
    }
  }
  map.dimensions[map.rank++] = {size, strides};
}

}  // namespace

void set_dimensions(Map& map, std::array<Axis, 4> axes) {
  // In y's order, so that tensors which are permuted alike still have runs. Ids keep their rows.
  for (size_t i = 1; i < axes.size() && !map.has_ids(); ++i) {
    for (size_t k = i; k > 0 && axes[k].strides.y < axes[k - 1].strides.y; --k) {
      std::swap(axes[k], axes[k - 1]);
    }
  }
  map.count = 1;
  map.rank = 0;
  for (const Axis& axis : axes) {
    const auto size = static_cast<int32_t>(axis.size);
    const auto period = static_cast<int32_t>(axis.period);
    append(map, period, axis.strides);
    if (period < size)
      append(map, size / period, times({axis.strides.x, 0, axis.strides.y}, period));
  }
  if (map.rank == 0) map.dimensions[map.rank++] = {1, {1, 0, 1}};
}

}  // namespace isobit::tensor
