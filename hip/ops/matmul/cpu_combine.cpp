// matmul_combine on the CPU.
#include "base/thread_pool.h"
#include "ops/matmul/cpu_output.h"

namespace isobit::matmul {
namespace {

void combine_row(const Combination& given, int64_t row) {
  const int32_t expert = given.routing.expert_of(row);
  if (!given.routing.has(expert)) return write_row_without_expert(given.output, expert, row);
  const int64_t outputs = given.output.outputs;
  for (int64_t n = 0; n < outputs; ++n) {
    Terms terms{};
    for (int shard = 0; shard < given.shards; ++shard) {
      terms[shard] =
          load_unaligned<float>(given.partials, (shard * given.rows + row) * outputs + n);
    }
    write_sum(given.output, expert, row, n, add_tree(terms, given.shards));
  }
}

}  // namespace
}  // namespace isobit::matmul

void isobit::op::matmul_combine::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const int64_t grain = ceil_div(1 << 14, problem.output.outputs);
  threads.for_each_range(problem.rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) matmul::combine_row(problem, row);
  });
}
