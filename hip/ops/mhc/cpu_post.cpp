// mhc_post on the CPU. The fused operator is the two operators in turn.
#include "ops/mhc/cpu_slices.h"
#include "ops/mhc/operators.h"

namespace isobit::mhc {
namespace {

// An item is one slice of one token.
ISOBIT_INLINE void post_slice(const PostProblem& problem, int64_t item) {
  const int n = problem.streams;
  const int64_t token = item / problem.slices();
  const auto slice = static_cast<int>(item % problem.slices());
  const int begin = slice * kSliceColumns;
  const int width = slice_width(problem, slice);
  Slice x;
  std::array<Slice, kMaxStreams> streams;
  read_values(problem.dtype, problem.x.at(token, 0, begin), width, x);
  for (int i = 0; i < n; ++i) {
    read_values(problem.dtype, problem.residual.at(token, i, begin), width, streams[i]);
  }
  for (int j = 0; j < n; ++j) {
    const auto gate = load_unaligned<float>(problem.post, token * n + j);
    Slice sums;
    for (int h = 0; h < width; ++h) sums[h] = gate * x[h];
    for (int i = 0; i < n; ++i) {
      add_scaled(sums, load_unaligned<float>(problem.comb, (token * n + i) * n + j), streams[i],
                 width);
    }
    write_values(problem.dtype, sums, width, problem.out.at(token, j, begin));
  }
}

}  // namespace
}  // namespace isobit::mhc

namespace isobit {

void op::mhc_post::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc::for_each_item<mhc::post_slice>(threads, problem, problem.tokens * problem.slices(),
                                      int64_t{problem.streams} * mhc::slice_width(problem, 0));
}

void op::mhc_post_pre::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  mhc_post::run_on_cpu(threads, problem.post);
  mhc_pre::run_on_cpu(threads, problem.pre);
}

}  // namespace isobit
