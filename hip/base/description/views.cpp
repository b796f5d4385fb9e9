#include "base/description/views.h"

#include <algorithm>

namespace isobit {
namespace {

// Repeats the region along a dimension whose stride is no less than those that it has.
void repeat(Region& region, int64_t span, Region::Dimension along) {
  auto& [outer, inner] = region.dimensions;
  if (along.stride < span || (along.stride == span && outer.count == 1)) {
    region = {region.start, span + (along.count - 1) * along.stride};
  } else if (along.stride == outer.count * outer.stride) {
    outer.count *= along.count;
  } else {
    region.bytes += (inner.count - 1) * inner.stride;
    inner = outer;
    outer = along;
  }
}

}  // namespace

Region place_view(const Schema& schema, const Schema::Entry& entry, Record& record) {
  Values& values = record.values;
  const int64_t width = values[entry.width];
  // Those that have more than one element, by their strides.
  std::array<Region::Dimension, kMostViewRank> sorted;
  int rank = 0;
  int64_t dense = 1;
  for (size_t i = entry.strides.size(); i-- > 0;) {
    const Schema::Entry& field = schema.entries[entry.strides[i]];
    const int64_t count = values[entry.shape[i]];
    int64_t& stride = values[field.value];
    if (stride == 0) record.store(field.offset, stride = dense);
    require(stride > 0, field.name, " is ", stride, "; it must not be negative");
    dense = saturating_product(std::max<int64_t>(count, 1), stride);
    require(dense <= kMaxElements, field.name, " is ", stride, ", so ", entry.name,
            " spans over 2^56 elements");
    if (count <= 1) continue;
    int place = rank++;
    for (; place > 0 && sorted[place - 1].stride > stride * width; --place) {
      sorted[place] = sorted[place - 1];
    }
    sorted[place] = {count, stride * width};
  }

  Region region{static_cast<uint64_t>(values[entry.value]), values[entry.end] == 0 ? 0 : width};
  int64_t span = region.bytes;
  for (int i = 0; i < rank && span > 0; ++i) {
    require(sorted[i].stride >= span || !entry.field->is_written(), "the strides of ", entry.name,
            " make its dimensions overlap");
    repeat(region, span, sorted[i]);
    span += (sorted[i].count - 1) * sorted[i].stride;
  }
  return region;
}

void require_same_view(const Schema& schema, const Schema::Entry& output,
                       const Schema::Entry& other, const Values& values) {
  const auto stride = [&](const Schema::Entry& of, size_t i) {
    return values[schema.entries[of.strides[i]].value];
  };
  for (size_t i = 0; i < output.shape.size(); ++i) {
    const int64_t count = values[output.shape[i]];
    require(other.shape.size() == output.shape.size() && values[other.shape[i]] == count,
            output.name, " is ", other.name, ", but their shapes differ");
    require(count == 1 || stride(output, i) == stride(other, i), output.name, " is ", other.name,
            ", but their strides differ");
  }
}

}  // namespace isobit
