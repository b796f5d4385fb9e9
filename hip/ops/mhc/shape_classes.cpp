// Which row of a tuning table a call takes.
#include <algorithm>

#include "ops/mhc/operators.h"

namespace isobit {
namespace {

int64_t tokens_of_4096(const mhc::Sizes& sizes) {
  return ceil_div(sizes.tokens * sizes.slices(), 4096 / mhc::kSliceColumns);
}

int batch_class(const mhc::Sizes& sizes) {
  const auto& limits = mhc::kBatchLimits;
  return static_cast<int>(std::ranges::lower_bound(limits, tokens_of_4096(sizes)) - limits.begin());
}

int coarse_class(const mhc::Sizes& sizes) { return tokens_of_4096(sizes) <= 32 ? 0 : 1; }

}  // namespace

int op::mhc_pre::shape_class(const Problem& problem) { return batch_class(problem); }
int op::mhc_post::shape_class(const Problem& problem) { return coarse_class(problem); }
int op::mhc_post_pre::shape_class(const Problem& problem) { return batch_class(problem.pre); }
int op::mhc_head::shape_class(const Problem& problem) { return coarse_class(problem); }

}  // namespace isobit
