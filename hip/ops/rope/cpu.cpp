// `rope` on the CPU.
#include "base/thread_pool.h"
#include "ops/rope/operators.h"

#define ISOBIT_VECTOR_CODE "ops/rope/cpu_token.h"
#include "cpu/each_target.h"

void isobit::op::rope::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace rotary;
  const int64_t turn = ceil_div(1 << 15, problem.heads * problem.width);
  threads.for_each_range(problem.tokens, turn, [&](int64_t begin, int64_t end) {
    ISOBIT_FOR_CPU_TARGET(turn_tokens)(problem, begin, end);
  });
}
