// The checker's part that looks at tensors: pointers, strides, sizes and overlap.
#include <algorithm>

#include "base/description/checker.h"
#include "base/description/views.h"

namespace isobit {
namespace {

// Tensors are kept as plain numbers until their spans meet.
struct Span {
  uint64_t start;
  uint64_t end;
  int tensor;
};

}  // namespace

// Dense, unless a stride is set. The innermost goes first, since the next one's default needs it.
Region Checker::place_strided(const Schema::Entry& entry, Record& record) const {
  Values& values = record.values;
  const int64_t row = values[entry.shape.back()];
  const int64_t width = values[entry.width];
  Region region{static_cast<uint64_t>(values[entry.value]), row * width};
  int64_t dense = row;
  for (size_t i = entry.strides.size(); i-- > 0;) {
    const Schema::Entry& field = schema_.entries[entry.strides[i]];
    const int64_t count = values[entry.shape[i]];
    int64_t& stride = values[field.value];
    if (stride == 0) record.store(field.offset, stride = dense);
    require(stride >= row, field.name, " is ", stride, ", less than a row of ", row);
    dense = saturating_product(std::max<int64_t>(count, 1), stride);
    require(dense <= kMaxElements || count == 0, field.name, " is ", stride, ", so ", entry.name,
            " spans over 2^56 elements");
    if (count > 0) region.dimensions[i] = {count, stride * width};
  }
  if (entry.strides.size() == 2 && values[entry.end] > 0) {
    const auto fits_within = [&](Region::Dimension inner, Region::Dimension outer) {
      return (inner.count - 1) * inner.stride + region.bytes <= outer.stride;
    };
    const auto [a, b] = region.dimensions;
    const Schema::Entry& outer = schema_.entries[entry.strides[0]];
    const Schema::Entry& inner = schema_.entries[entry.strides[1]];
    require(fits_within(a, b) || fits_within(b, a), outer.name, " (", values[outer.value], ") and ",
            inner.name, " (", values[inner.value], ") make rows overlap");
  }
  if (values[entry.end] == 0) region.bytes = 0;
  return region;
}

// What the call touches of a tensor, which has no bytes if that is nothing.
Region Checker::place(const Tensor& tensor, Record& record, bool allocated) const {
  const Values& values = record.values;
  const auto address = static_cast<uint64_t>(values[tensor.address]);
  const auto name = [&]() -> const std::string& { return schema_.entries[tensor.entry].name; };
  const int64_t end = values[tensor.end];
  if (end > kMaxElements) fail(ISOBIT_INVALID_ARGUMENT, name(), " has over 2^56 elements");
  const int64_t first = std::min(values[tensor.first], end);
  const int64_t width = values[tensor.width];
  Region region{address + first * width, (end - first) * width};
  if (!tensor.plain) {
    const Schema::Entry& entry = schema_.entries[tensor.entry];
    const Field& field = *entry.field;
    if (is_view(entry)) {
      region = place_view(schema_, entry, record);
    } else if (!entry.strides.empty()) {
      region = place_strided(entry, record);
    }
    if (field.size_query) region.bytes = field.size_query(&record.bytes[entry.members]);
    if (entry.size_field != Schema::kNone && address != 0) {
      const Schema::Entry& size = schema_.entries[entry.size_field];
      require(values[size.value] >= region.bytes, size.name, " is ", values[size.value],
              "; these sizes need ", region.bytes);
    }
    require((address & (field.alignment - 1)) == 0, entry.name, " is not aligned to ",
            field.alignment, " bytes");
  }
  if (address == 0) {
    if (allocated && region.bytes > 0) fail(ISOBIT_INVALID_ARGUMENT, name(), " is null");
    region.bytes = 0;
  }
  return region;
}

// For an output `a` and another tensor, whose spans meet.
void Checker::check_sharing(int a, const Region& first, int b, const Region& second,
                            const Values& values) const {
  const Schema::Entry& output = schema_.entries[a];
  const Schema::Entry& other = schema_.entries[b];
  const bool same_start = values[output.value] == values[other.value];
  for (const Schema::Sharing& sharing : schema_.sharings) {
    if (std::minmax(sharing.a, sharing.b) != std::minmax(a, b)) continue;
    if (values[sharing.allowed] == 0) continue;
    if (!sharing.exactly) return;
    if (!same_start) continue;
    if (is_view(output) && is_view(other)) return require_same_view(schema_, output, other, values);
    const auto stride = &Region::Dimension::stride;
    require(std::ranges::equal(first.dimensions, second.dimensions, {}, stride, stride),
            output.name, " is ", other.name, ", but their strides differ");
    return;
  }
  require(!overlap(first, second), output.name, same_start ? " is " : " overlaps ", other.name,
          "; it needs memory of its own");
}

void Checker::check_work(Record& record, bool allocated) const {
  const Values& values = record.values;
  check_work_rules(record);

  // Raw storage, because setting up all of these would take as long as the rest of the check.
  union Unset {
    Unset() {}  // NOLINT(modernize-use-equals-default)
    Region region;
  };
  std::array<Unset, kMostTensors> regions;
  std::array<Span, kMostTensors> spans;
  // Written tensors fill `spans` from the front, and the others from the back.
  int written = 0;
  int first_read = kMostTensors;
  for (int i = 0; i < std::ssize(tensors_); ++i) {
    const Tensor& tensor = tensors_[i];
    if (values[tensor.active] == 0 || (tensor.optional && values[tensor.address] == 0)) continue;
    const Region& region = regions[i].region = place(tensor, record, allocated);
    if (region.bytes == 0) continue;
    spans[tensor.written ? written++ : --first_read] = {region.start, region.end(), i};
  }
  const auto compare = [&](const Span& a, const Span& b) {
    if (a.start >= b.end || b.start >= a.end) return;
    check_sharing(tensors_[a.tensor].entry, regions[a.tensor].region, tensors_[b.tensor].entry,
                  regions[b.tensor].region, values);
  };
  for (int i = 0; i < written; ++i) {
    for (int k = first_read; k < kMostTensors; ++k) compare(spans[i], spans[k]);
    for (int k = 0; k < i; ++k) compare(spans[i], spans[k]);
  }
}

}  // namespace isobit
