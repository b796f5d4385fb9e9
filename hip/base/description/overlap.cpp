#include "base/description/overlap.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace isobit {
namespace {

// With its largest stride first. A dimension of one has the stride 0.
Region ordered(Region region) {
  auto& [outer, inner] = region.dimensions;
  if (outer.count == 1) outer.stride = 0;
  if (inner.count == 1) inner.stride = 0;
  if (outer.stride < inner.stride) std::swap(outer, inner);
  return region;
}

// One step of the outer dimension.
Region part(const Region& region, int64_t index) {
  return {region.start + index * region.dimensions[0].stride,
          region.bytes,
          {{region.dimensions[1], {}}}};
}

// NOLINTNEXTLINE(misc-no-recursion)
bool meet(const Region& a, const Region& b) {
  if (a.start >= b.end() || b.start >= a.end()) return false;
  const auto [count, stride] = a.dimensions[0];
  if (stride < b.dimensions[0].stride) return meet(b, a);
  if (stride == 0) return true;
  if (stride == b.dimensions[0].stride) {
    // If any parts meet, they still do when both are moved back until one is a region's first.
    return a.start <= b.start ? meet(a, part(b, 0)) : meet(b, part(a, 0));
  }
  const int64_t first = b.start > a.start ? static_cast<int64_t>(b.start - a.start) / stride : 0;
  for (int64_t i = first; i < count && part(a, i).start < b.end(); ++i) {
    if (meet(part(a, i), b)) return true;
  }
  return false;
}

// Whether sorted regions take turns within one stride, as the layers of a paged cache do.
bool take_turns(std::span<const Region> regions, std::span<const int64_t> order) {
  const Region& first = regions[order.front()];
  const int64_t stride = first.dimensions[0].stride;
  uint64_t taken = first.start;
  for (const int64_t index : order) {
    const Region& region = regions[index];
    if (region.dimensions[0].stride != stride || region.start < taken) return false;
    taken = region.start + region.bytes;
  }
  return taken <= first.start + stride;
}

}  // namespace

bool overlap(Region a, Region b) { return meet(ordered(a), ordered(b)); }

std::optional<std::pair<int64_t, int64_t>> find_overlap(std::span<const Region> regions) {
  std::vector<int64_t> order(regions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t index) { return regions[index].start; });
  // Only regions of one cluster, whose spans form a chain, can overlap.
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    uint64_t end = regions[*first].end();
    for (++last; last != order.end() && regions[*last].start < end; ++last) {
      end = std::max(end, regions[*last].end());
    }
    if (take_turns(regions, {first, last})) continue;
    for (auto a = first; a != last; ++a) {
      for (auto b = a + 1; b != last && regions[*b].start < regions[*a].end(); ++b) {
        if (overlap(regions[*a], regions[*b])) return std::minmax(*a, *b);
      }
    }
  }
  return {};
}

}  // namespace isobit
