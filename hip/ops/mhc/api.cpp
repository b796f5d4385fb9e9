// The entry points and shape classes of the mHC family.
#include <algorithm>

#include "ops/mhc/checks.h"
#include "ops/mhc/operators.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

int64_t tokens_of_4096(const mhc::Sizes& sizes) {
  return ceil_div(sizes.tokens * sizes.slices(), 4096 / mhc::kSliceColumns);
}

int batch_class(const mhc::Sizes& sizes) {
  const auto& limits = mhc::kBatchLimits;
  return static_cast<int>(std::ranges::lower_bound(limits, tokens_of_4096(sizes)) - limits.begin());
}

int coarse_class(const mhc::Sizes& sizes) { return tokens_of_4096(sizes) <= 32 ? 0 : 1; }

// Moves a pointer, which may be null or unaligned, on by `count` floats.
template <class Float>
void skip(Float*& floats, int64_t count) {
  using Byte = std::conditional_t<std::is_const_v<Float>, const char, char>;
  if (floats == nullptr) return;
  floats = reinterpret_cast<Float*>(reinterpret_cast<Byte*>(floats) + count * sizeof(float));
}

mhc::PostProblem part_of(mhc::PostProblem problem, int64_t first, int64_t tokens) {
  const int n = problem.streams;
  problem.tokens = tokens;
  problem.x.data = problem.x.at(first);
  problem.residual.data = problem.residual.at(first);
  problem.out.data = problem.out.at(first);
  skip(problem.post, first * n);
  skip(problem.comb, first * n * n);
  return problem;
}

mhc::PreProblem part_of(mhc::PreProblem problem, int64_t first, int64_t tokens) {
  const int n = problem.streams;
  problem.tokens = tokens;
  problem.residual.data = problem.residual.at(first);
  problem.layer_input.data = problem.layer_input.at(first);
  skip(problem.pre_in, first * n);
  skip(problem.pre, first * n);
  skip(problem.post, first * n);
  skip(problem.comb, first * n * n);
  skip(problem.mixes, first * problem.rows);
  return problem;
}

mhc::PostPreProblem part_of(const mhc::PostPreProblem& both, int64_t first, int64_t tokens) {
  return {part_of(both.post, first, tokens), part_of(both.pre, first, tokens)};
}

mhc::Sizes sizes_of(const mhc::Sizes& sizes) { return sizes; }
mhc::Sizes sizes_of(const mhc::PostPreProblem& both) { return both.pre; }

template <class Op, class Args>
isobit_status run(const char* function, const isobit_context* context, const Args* args,
                  isobit_stream stream) {
  return entry_point(function, context, args, [&](const isobit_context& on, const Args& given) {
    const typename Op::Problem problem = mhc::checked(given);
    const mhc::Sizes sizes = sizes_of(problem);
    if (sizes.hidden == 0) return;
    const int64_t most = mhc::tokens_per_part(sizes);
    for (int64_t first = 0; first < sizes.tokens; first += most) {
      dispatch<Op>(on, part_of(problem, first, std::min(most, sizes.tokens - first)), stream);
    }
  });
}

}  // namespace

int op::mhc_pre::shape_class(const Problem& problem) { return batch_class(problem); }
int op::mhc_post::shape_class(const Problem& problem) { return coarse_class(problem); }
int op::mhc_post_pre::shape_class(const Problem& problem) { return batch_class(problem.pre); }
int op::mhc_head::shape_class(const Problem& problem) { return coarse_class(problem); }

}  // namespace isobit

isobit_status isobit_mhc_workspace_bytes(int64_t tokens, int32_t streams, int64_t hidden,
                                         int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = mhc::workspace_bytes(mhc::checked_sizes(ISOBIT_BF16, streams, tokens, hidden));
  });
}

isobit_status isobit_mhc_pre(const isobit_context* context, const isobit_mhc_pre_args* args,
                             isobit_stream stream) {
  return isobit::run<isobit::op::mhc_pre>(__func__, context, args, stream);
}

isobit_status isobit_mhc_post(const isobit_context* context, const isobit_mhc_post_args* args,
                              isobit_stream stream) {
  return isobit::run<isobit::op::mhc_post>(__func__, context, args, stream);
}

isobit_status isobit_mhc_post_pre(const isobit_context* context,
                                  const isobit_mhc_post_pre_args* args, isobit_stream stream) {
  return isobit::run<isobit::op::mhc_post_pre>(__func__, context, args, stream);
}

isobit_status isobit_mhc_head(const isobit_context* context, const isobit_mhc_head_args* args,
                              isobit_stream stream) {
  return isobit::run<isobit::op::mhc_head>(__func__, context, args, stream);
}
