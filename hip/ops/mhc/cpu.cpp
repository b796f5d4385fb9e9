// The mHC operators on the CPU. The fused one is the two others in turn.
#include "ops/mhc/cpu.h"

#include "base/thread_pool.h"
#include "ops/mhc/operators.h"

#define ISOBIT_VECTOR_CODE "ops/mhc/cpu_grid.h"
#include "cpu/each_target.h"

namespace isobit {
namespace {

// Calls work(item) for each item below `count`. An item costs about `cost` operations.
template <class Work>
void for_each_item(ThreadPool& threads, int64_t count, int64_t cost, const Work& work) {
  threads.for_each_range(count, ceil_div(1 << 16, cost), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) work(item);
  });
}

void project(ThreadPool& threads, const mhc::PreWork& problem, int64_t first, int64_t end) {
  using namespace mhc;
  const int slices = problem.slices();
  if (!problem.is_on_grid() && problem.tokens <= kFewTokens && problem.hidden % kStepColumns == 0) {
    return threads.for_each_range(slices, kSpanSlices, [&](int64_t from, int64_t to) {
      ISOBIT_FOR_CPU_TARGET(project_span)(problem, static_cast<int>(from), static_cast<int>(to));
    });
  }
  const auto project_group = problem.is_on_grid() ? ISOBIT_FOR_CPU_TARGET(project_slice_on_grid)
                                                  : ISOBIT_FOR_CPU_TARGET(project_slice);
  for_each_item(threads, ceil_div(end - first, kGroupTokens) * slices,
                int64_t{problem.rows} * problem.streams * slice_width(problem, 0),
                [&](int64_t item) {
                  const int64_t begin = first + item / slices * kGroupTokens;
                  project_group(problem, static_cast<int>(item % slices), begin,
                                std::min(begin + kGroupTokens, end));
                });
}

}  // namespace

// In rounds, so that the collapse finds the streams in the cache. A round gives every thread a few
// slices of a group.
void op::mhc_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace mhc;
  const int64_t n = problem.streams;
  const auto finish = ISOBIT_FOR_CPU_TARGET(finish_token);
  const int64_t round = kGroupTokens * ceil_div(4 * threads.size(), problem.slices());
  for (int64_t first = 0; first < problem.tokens; first += round) {
    const int64_t end = std::min(first + round, problem.tokens);
    project(threads, problem, first, end);
    for_each_item(threads, end - first, n * (problem.hidden + n * problem.sinkhorn_iters),
                  [&](int64_t token) {
                    finish(problem, first + token);
                    if (problem.rounded.output.is_wanted())
                      ISOBIT_FOR_CPU_TARGET(round_token)(problem, first + token);
                  });
  }
}

void op::mhc_head::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_pre::run_on_cpu(threads, problem);
}

void op::mhc_post::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace mhc;
  const auto mix = ISOBIT_FOR_CPU_TARGET(post_slice);
  for_each_item(threads, problem.tokens * problem.slices(),
                int64_t{problem.streams} * slice_width(problem, 0),
                [&](int64_t item) { mix(problem, item); });
}

void op::mhc_post_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_post::run_on_cpu(threads, problem.post);
  mhc_pre::run_on_cpu(threads, problem.pre);
}

}  // namespace isobit
