// expert_sum on the CPU. A thread takes whole tokens.
#include "base/thread_pool.h"
#include "ops/routing/operators.h"

#define ISOBIT_VECTOR_CODE "ops/routing/cpu_sum.h"
#include "cpu/each_target.h"

namespace isobit {

void op::expert_sum::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace routing;
  void (*sum)(const Problem&, int64_t) = nullptr;
  numerics::with_float_format(problem.x_dtype, [&]<class In>(In) {
    numerics::with_float_format(
        problem.dtype, [&]<class Out>(Out) { sum = ISOBIT_FOR_CPU_TARGET(sum_token<In, Out>); });
  });
  threads.for_each_range(problem.tokens, ceil_div(1 << 16, problem.top_k * problem.hidden),
                         [&](int64_t begin, int64_t end) {
                           for (int64_t token = begin; token < end; ++token) sum(problem, token);
                         });
}

}  // namespace isobit
