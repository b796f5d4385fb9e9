// The operators that are a Map, on the CPU.
#include "base/thread_pool.h"
#include "ops/tensor/operators.h"

#define ISOBIT_VECTOR_CODE "ops/tensor/cpu_map.h"
#include "cpu/each_target.h"

namespace isobit::tensor {

void MapOperator::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  threads.for_each_range(problem.count, 1 << 16, [&](int64_t begin, int64_t end) {
    ISOBIT_FOR_CPU_TARGET(map_elements)(problem, static_cast<int32_t>(begin),
                                        static_cast<int32_t>(end));
  });
}

}  // namespace isobit::tensor
