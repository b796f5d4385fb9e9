// The norms on the CPU.
#include "base/thread_pool.h"
#include "ops/norm/operators.h"

#define ISOBIT_VECTOR_CODE "ops/norm/cpu_row.h"
#include "cpu/each_target.h"

namespace isobit::norm {

void Base::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  threads.for_each_range(problem.rows, linear::rows_for_a_turn(problem.chunks()),
                         [&](int64_t begin, int64_t end) {
                           ISOBIT_FOR_CPU_TARGET(normalise_rows)(problem, begin, end);
                         });
}

}  // namespace isobit::norm
