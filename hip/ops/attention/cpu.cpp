// The attention family on the CPU.
#include <algorithm>

#include "base/thread_pool.h"
#include "numerics/norm.h"
#include "numerics/rotation.h"
#include "numerics/tanh.h"
#include "ops/attention/operators.h"
#include "ops/attention/schedule.h"

#define ISOBIT_VECTOR_CODE "ops/attention/cpu_item.h"
#include "cpu/each_target.h"

void isobit::op::attention_append::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::attention;
  const auto append = ISOBIT_FOR_CPU_TARGET(append_token);
  threads.for_each_range(problem.tokens, 16, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) append(problem, static_cast<int32_t>(token));
  });
}

void isobit::op::attention::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::attention;
  const auto attend = ISOBIT_FOR_CPU_TARGET(attend_to_item);
  const int rows = ISOBIT_FOR_CPU_TARGET(kBlockRows);
  threads.for_each_range(Item::count(problem, rows), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Item item = Item::at(problem, rows, static_cast<int32_t>(index));
      if (item.rows.size() > 0) attend(problem, item);
    }
  });
}
