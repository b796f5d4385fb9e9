#include "base/thread_pool.h"
#include "numerics/formats.h"
#include "ops/scale/operators.h"

void isobit::op::scale::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  numerics::with_float_format(problem.dtype, [&]<class Format>(Format) {
    threads.for_each_range(problem.count, 1 << 16, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float x = Format::widen(load_unaligned<typename Format::Bits>(problem.x, i));
        store_unaligned(problem.y, i, Format::round(x * problem.factor));
      }
    });
  });
}
