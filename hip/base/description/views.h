// The checks of a view: a tensor with a stride for every dimension, in any order.
#pragma once

#include "base/description/overlap.h"
#include "base/description/schema.h"

namespace isobit {

inline constexpr size_t kMostViewRank = 4;

inline bool is_view(const Schema::Entry& entry) {
  return !entry.strides.empty() && entry.strides.size() == entry.shape.size();
}

// Checks the strides and fills in dense ones. The region covers every element. Of the gaps between
// them it leaves out those of two dimensions at most, the outermost, and none within an overlap.
Region place_view(const Schema& schema, const Schema::Entry& entry, Record& record);

// For two that have been placed, and start at one address.
void require_same_view(const Schema& schema, const Schema::Entry& output,
                       const Schema::Entry& other, const Values& values);

}  // namespace isobit
