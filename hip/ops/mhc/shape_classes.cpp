// Which row of a tuning table a call takes.
#include <algorithm>

#include "ops/mhc/operators.h"

namespace isobit {
namespace {

int64_t tokens_of_4096(const mhc::Sizes& sizes) {
  return ceil_div(sizes.tokens * sizes.slices(), 4096 / mhc::kSliceColumns);
}

template <size_t kCount>
int class_among(const std::array<int, kCount>& limits, const mhc::Sizes& sizes) {
  return static_cast<int>(std::ranges::lower_bound(limits, tokens_of_4096(sizes)) - limits.begin());
}

int batch_class(const mhc::PreWork& work) {
  if (!work.is_on_grid()) return class_among(mhc::kBatchLimits, work);
  return int{mhc::kBatchLimits.size()} + 1 + class_among(mhc::kGridLimits, work);
}

int coarse_class(const mhc::Sizes& sizes) { return tokens_of_4096(sizes) <= 32 ? 0 : 1; }

}  // namespace

int op::mhc_pre::shape_class(const Problem& problem) { return batch_class(problem); }
int op::mhc_post::shape_class(const Problem& problem) { return coarse_class(problem); }
int op::mhc_post_pre::shape_class(const Problem& problem) { return batch_class(problem.pre); }
int op::mhc_head::shape_class(const Problem& problem) {
  return coarse_class(problem) + (problem.is_on_grid() ? 2 : 0);
}

}  // namespace isobit
