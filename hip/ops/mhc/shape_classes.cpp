// Which row of a tuning table a call takes.
#include <algorithm>

#include "ops/mhc/operators.h"

namespace isobit {
namespace {

int64_t tokens_of_4096(const mhc::Sizes& sizes) {
  return ceil_div(sizes.tokens * sizes.slices(), 4096 / mhc::kSliceColumns);
}

int grid_class(const mhc::Sizes& sizes) { return tokens_of_4096(sizes) <= mhc::kGridLimit ? 0 : 1; }

int batch_class(const mhc::PreWork& work) {
  constexpr auto& kLimits = mhc::kBatchLimits;
  if (work.is_on_grid()) return int{kLimits.size()} + 1 + grid_class(work);
  return static_cast<int>(std::ranges::lower_bound(kLimits, tokens_of_4096(work)) -
                          kLimits.begin());
}

int coarse_class(const mhc::Sizes& sizes) { return tokens_of_4096(sizes) <= 32 ? 0 : 1; }

}  // namespace

int op::mhc_pre::shape_class(const Problem& problem) { return batch_class(problem); }
int op::mhc_post::shape_class(const Problem& problem) { return coarse_class(problem); }
int op::mhc_post_pre::shape_class(const Problem& problem) { return batch_class(problem.pre); }
int op::mhc_head::shape_class(const Problem& problem) {
  return problem.is_on_grid() ? 2 + grid_class(problem) : coarse_class(problem);
}

}  // namespace isobit
