// Which row of a tuning table a call takes.
#include <algorithm>
#include <span>

#include "ops/mhc/operators.h"

namespace isobit {
namespace {

constexpr int kSlicesOf4096 = 4096 / mhc::kSliceColumns;

int64_t tokens_of_4096(const mhc::Sizes& sizes) {
  return ceil_div(sizes.tokens * sizes.slices(), kSlicesOf4096);
}

int class_within(std::span<const int> limits, int64_t tokens) {
  return static_cast<int>(std::ranges::lower_bound(limits, tokens) - limits.begin());
}

// A longer row counts for no more, since its clusters leave more multiprocessors idle.
int grid_class(const mhc::Sizes& sizes) {
  return class_within(mhc::kGridLimits, std::min(sizes.tokens, tokens_of_4096(sizes)));
}

int batch_class(const mhc::PreWork& work) {
  if (work.is_on_grid()) return int{mhc::kBatchLimits.size()} + 1 + grid_class(work);
  return class_within(mhc::kBatchLimits, tokens_of_4096(work));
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
