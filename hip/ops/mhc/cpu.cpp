// The mHC operators on the CPU. The fused one is the two others in turn.
#include "ops/mhc/cpu.h"

#include "base/thread_pool.h"
#include "ops/mhc/operators.h"

#define ISOBIT_VECTOR_CODE "ops/mhc/cpu_project.h"
#include "cpu/each_target.h"

namespace isobit {
namespace {

// Calls work(problem, item) for each item below `count`. An item costs about `cost` operations.
template <class Problem>
void for_each_item(ThreadPool& threads, void (*work)(const Problem&, int64_t),
                   const Problem& problem, int64_t count, int64_t cost) {
  threads.for_each_range(count, ceil_div(1 << 16, cost), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) work(problem, item);
  });
}

}  // namespace

void op::mhc_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace mhc;
  const int64_t n = problem.streams;
  for_each_item(threads, ISOBIT_FOR_CPU_TARGET(project_slice), problem,
                ceil_div(problem.tokens, kGroupTokens) * problem.slices(),
                problem.rows * n * slice_width(problem, 0));
  for_each_item(threads, ISOBIT_FOR_CPU_TARGET(finish_token), problem, problem.tokens,
                n * (problem.hidden + n * problem.sinkhorn_iters));
}

void op::mhc_head::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_pre::run_on_cpu(threads, problem);
}

void op::mhc_post::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace mhc;
  for_each_item(threads, ISOBIT_FOR_CPU_TARGET(post_slice), problem,
                problem.tokens * problem.slices(),
                int64_t{problem.streams} * slice_width(problem, 0));
}

void op::mhc_post_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_post::run_on_cpu(threads, problem.post);
  mhc_pre::run_on_cpu(threads, problem.pre);
}

}  // namespace isobit
