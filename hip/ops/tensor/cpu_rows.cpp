// The functions of a row, on the CPU.
#include <algorithm>

#include "base/thread_pool.h"
#include "ops/tensor/operators.h"

#define ISOBIT_VECTOR_CODE "ops/tensor/cpu_rows.h"
#include "cpu/each_target.h"

namespace isobit {

using namespace tensor;

namespace {

// A thread takes about `elements` at a time.
template <class Args>
void share_rows(ThreadPool& threads, const Args& args, int64_t elements,
                void (*function)(const Args&, int64_t)) {
  const int64_t turn = ceil_div(elements, std::max<int64_t>(args.width, kChains));
  threads.for_each_range(args.rows, turn, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) function(args, row);
  });
}

}  // namespace

void op::softmax::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  share_rows(threads, problem, 1 << 14, ISOBIT_FOR_CPU_TARGET(softmax_row));
}

void op::sum_rows::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  share_rows(threads, problem, 1 << 16, ISOBIT_FOR_CPU_TARGET(sum_row));
}

void op::argsort::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  share_rows(threads, problem, 1 << 12, ISOBIT_FOR_CPU_TARGET(argsort_row));
}

}  // namespace isobit
