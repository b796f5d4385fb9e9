#include "ops/mhc/api.h"

#include <algorithm>

#include "ops/mhc/operators.h"
#include "runtime/dispatch.h"

namespace isobit::mhc {
namespace {

constexpr int64_t kWorkspaceAlignment = 128;

int slices_of(int64_t hidden) { return static_cast<int>(ceil_div(hidden, kSliceColumns)); }

// A larger batch runs in parts. That keeps grids within every vendor's limits and workspace offsets
// within 32 bits, and it bounds the workspace.
int64_t tokens_per_part(int slices) { return (1 << 20) / std::max(4, slices); }

int64_t records_of(int64_t tokens, int slices) {
  return std::min(tokens, tokens_per_part(slices)) * slices;
}

template <class Args>
Sizes sizes_of(const Args& args) {
  return {args.dtype, args.streams, args.tokens, static_cast<int>(args.hidden),
          slices_of(args.hidden)};
}

InputRows rows_at(const void* data, int64_t token_stride, int64_t stream_stride) {
  return {static_cast<const unsigned char*>(data), 2 * token_stride, 2 * stream_stride};
}

OutputRows rows_at(void* data, int64_t token_stride, int64_t stream_stride) {
  return {static_cast<unsigned char*>(data), 2 * token_stride, 2 * stream_stride};
}

PostProblem problem_of(const isobit_mhc_post_args& args) {
  return {sizes_of(args),
          rows_at(args.x, args.x_token_stride, args.hidden),
          rows_at(args.residual, args.residual_token_stride, args.residual_stream_stride),
          args.post,
          args.comb,
          rows_at(args.out, args.out_token_stride, args.out_stream_stride)};
}

// The fields that mhc_pre and mhc_head share. An fn that the call packs goes first in the
// workspace.
template <class Args>
PreWork collapse_of(const Args& args, int rows) {
  PreWork problem{{sizes_of(args)}};
  problem.rows = rows;
  problem.residual =
      rows_at(args.residual, args.residual_token_stride, args.residual_stream_stride);
  problem.fn = args.fn;
  problem.scale = args.scale;
  problem.base = args.base;
  problem.rms_eps = args.rms_eps;
  problem.hc_eps = args.hc_eps;
  problem.norm_weight = args.norm_weight;
  problem.norm_dtype = args.norm_dtype;
  problem.norm_eps = args.norm_eps;
  problem.layer_input = rows_at(args.layer_input, args.layer_input_token_stride, args.hidden);
  const auto skipped = -reinterpret_cast<uintptr_t>(args.workspace) % kWorkspaceAlignment;
  unsigned char* room = static_cast<unsigned char*>(args.workspace) + skipped;
  problem.packed = {static_cast<const unsigned char*>(args.packed_fn), args.streams, rows};
  problem.packed_is_ready = args.packed_fn_ready != 0;
  if (packs_fn(args)) {
    problem.packed.data = room;
    room += problem.packed.bytes(args.hidden);
  }
  problem.slice_sums = reinterpret_cast<float*>(room);
  problem.rounded = {
      linear::RoundedOutput::at(args.rounded, args.tokens, args.hidden, args.precision),
      static_cast<int32_t>(args.tokens)};
  problem.slice_squares = problem.slice_sums + records_of(args.tokens, problem.slices()) * rows;
  return problem;
}

PreWork problem_of(const isobit_mhc_pre_args& args) {
  PreWork problem = collapse_of(args, projection_rows(args.streams));
  problem.post_mult = args.post_mult;
  problem.sinkhorn_iters = args.sinkhorn_iters;
  problem.pre_in = args.pre_in;
  problem.pre = args.pre;
  problem.post = args.post;
  problem.comb = args.comb;
  problem.mixes = args.mixes;
  return problem;
}

// Moves a pointer, which may be null or unaligned, on by `count` floats.
template <class Float>
void skip(Float*& floats, int64_t count) {
  using Byte = std::conditional_t<std::is_const_v<Float>, const char, char>;
  if (floats == nullptr) return;
  floats = reinterpret_cast<Float*>(reinterpret_cast<Byte*>(floats) + count * sizeof(float));
}

PostProblem part_of(PostProblem problem, int64_t first, int64_t tokens) {
  const int n = problem.streams;
  problem.tokens = tokens;
  problem.x.data = problem.x.at(first);
  problem.residual.data = problem.residual.at(first);
  problem.out.data = problem.out.at(first);
  skip(problem.post, first * n);
  skip(problem.comb, first * n * n);
  return problem;
}

PreWork part_of(PreWork problem, int64_t first, int64_t tokens) {
  const int n = problem.streams;
  problem.tokens = tokens;
  problem.residual.data = problem.residual.at(first);
  problem.layer_input.data = problem.layer_input.at(first);
  skip(problem.pre_in, first * n);
  skip(problem.pre, first * n);
  skip(problem.post, first * n);
  skip(problem.comb, first * n * n);
  skip(problem.mixes, first * problem.rows);
  if (RoundedSlots& rounded = problem.rounded; rounded.output.is_wanted()) {
    rounded.first = static_cast<int32_t>(first);
    rounded.count =
        static_cast<int32_t>(first + tokens < rounded.rows ? tokens : rounded.output.slots - first);
  }
  return problem;
}

PostPreProblem part_of(const PostPreProblem& both, int64_t first, int64_t tokens) {
  return {part_of(both.post, first, tokens), part_of(both.pre, first, tokens)};
}

template <class Op>
void run_in_parts(const isobit_context& context, const Sizes& sizes,
                  const typename Op::Problem& problem, isobit_stream stream) {
  const int64_t most = tokens_per_part(sizes.slices());
  for (int64_t first = 0; first < sizes.tokens; first += most) {
    dispatch<Op>(context, part_of(problem, first, std::min(most, sizes.tokens - first)), stream);
  }
}

// Gives `work`, once it has a packed fn if it needs one.
template <class Args>
PreWork with_packed_fn(const isobit_context& context, const Args& args, const PreWork& work,
                       isobit_stream stream) {
  if (packs_fn(args)) {
    auto* room = const_cast<unsigned char*>(work.packed.data);  // It is in the workspace.
    dispatch<op::mhc_pack>(context, {work.fn, work.hidden, {room, work.streams, work.rows}},
                           stream);
  }
  return work;
}

}  // namespace

int64_t packed_bytes(int rows, int streams, int64_t hidden) {
  return PackedFn{nullptr, streams, rows}.bytes(hidden);
}

int64_t workspace_bytes(int64_t tokens, int streams, int64_t hidden) {
  const int64_t records = records_of(tokens, slices_of(hidden));
  if (records == 0) return 0;
  return records * (projection_rows(streams) + 1) * int64_t{sizeof(float)} + kWorkspaceAlignment;
}

void run_pack(const isobit_context& context, const isobit_mhc_pack_args& args,
              isobit_stream stream) {
  dispatch<op::mhc_pack>(context,
                         {args.fn,
                          static_cast<int>(args.hidden),
                          {static_cast<unsigned char*>(args.packed), args.streams, args.rows}},
                         stream);
}

void run_pre(const isobit_context& context, const isobit_mhc_pre_args& args, isobit_stream stream) {
  run_in_parts<op::mhc_pre>(context, sizes_of(args),
                            with_packed_fn(context, args, problem_of(args), stream), stream);
}

void run_post(const isobit_context& context, const isobit_mhc_post_args& args,
              isobit_stream stream) {
  run_in_parts<op::mhc_post>(context, sizes_of(args), problem_of(args), stream);
}

void run_post_pre(const isobit_context& context, const isobit_mhc_post_pre_args& args,
                  isobit_stream stream) {
  const PreWork pre = with_packed_fn(context, *args.pre, problem_of(*args.pre), stream);
  run_in_parts<op::mhc_post_pre>(context, pre, {problem_of(*args.post), pre}, stream);
}

void run_head(const isobit_context& context, const isobit_mhc_head_args& args,
              isobit_stream stream) {
  const PreWork head = with_packed_fn(context, args, collapse_of(args, args.streams), stream);
  run_in_parts<op::mhc_head>(context, head, head, stream);
}

}  // namespace isobit::mhc

isobit_status isobit_mhc_workspace_bytes(int64_t tokens, int32_t streams, int64_t hidden,
                                         int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    require_size(tokens, "tokens");
    require_within(streams, 1, mhc::kMaxStreams, "streams");
    require_within(hidden, 0, mhc::kMaxHidden, "hidden");
    *bytes = mhc::workspace_bytes(tokens, streams, hidden);
  });
}

isobit_status isobit_mhc_packed_bytes(int32_t rows, int32_t streams, int64_t hidden,
                                      int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    require_within(streams, 1, mhc::kMaxStreams, "streams");
    require(rows == streams || rows == mhc::projection_rows(streams), "rows is ", rows,
            "; it must be ", mhc::projection_rows(streams), ", or ", streams, " for the head");
    require_within(hidden, 0, mhc::kMaxHidden, "hidden");
    *bytes = mhc::packed_bytes(rows, streams, hidden);
  });
}
