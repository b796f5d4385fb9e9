// The family on the CPU.
#include "base/thread_pool.h"
#include "ops/elementwise/operators.h"

#define ISOBIT_VECTOR_CODE "ops/elementwise/cpu_chunks.h"
#include "cpu/each_target.h"

namespace isobit::elementwise {

void Base::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const int chunks = problem.chunks();
  const int64_t turn = problem.rounded.is_wanted() ? linear::rows_for_a_turn(chunks) * chunks : 256;
  threads.for_each_range(int64_t{problem.rows} * chunks, turn, [&](int64_t begin, int64_t end) {
    ISOBIT_FOR_CPU_TARGET(map_chunks)(problem, begin, end);
  });
}

}  // namespace isobit::elementwise
