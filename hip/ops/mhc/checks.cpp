#include "ops/mhc/checks.h"

#include <algorithm>
#include <limits>

#include "base/arguments.h"
#include "numerics/formats.h"

namespace isobit::mhc {
namespace {

constexpr int64_t kWorkspaceAlignment = 128;

// On the bits, because the caller's thread may trap or treat subnormals as zero.
void require_eps(float value, const char* name) {
  constexpr uint32_t kInfinity = numerics::bits_of(std::numeric_limits<float>::infinity());
  const uint32_t bits = numerics::bits_of(value);
  require(bits < kInfinity || bits == numerics::bits_of(-0.F), name,
          " must be finite and not negative");
}

// `name` is the pointer's field, and the start of its strides' names.
template <class Byte, class Void>
Rows<Byte> checked_rows(const char* name, Void* data, const Sizes& sizes, int streams,
                        int64_t token_stride, int64_t stream_stride) {
  require_pointer(data, name);
  const auto require_stride = [&](int64_t stride, const char* suffix, int64_t count) {
    require(stride >= sizes.hidden && stride <= kMaxElements / count, name, suffix, " is ", stride,
            "; it must be at least hidden (", sizes.hidden, "), and span at most 2^56 elements");
  };
  if (stream_stride == 0) stream_stride = sizes.hidden;
  require_stride(stream_stride, "_stream_stride", streams);
  if (token_stride == 0) token_stride = streams * stream_stride;
  require_stride(token_stride, "_token_stride", sizes.tokens);
  const bool by_token = token_stride >= (streams - 1) * stream_stride + sizes.hidden;
  const bool by_stream = stream_stride >= (sizes.tokens - 1) * token_stride + sizes.hidden;
  require(by_token || by_stream, name, "_token_stride (", token_stride, ") and ", name,
          "_stream_stride (", stream_stride, ") make rows overlap");
  return {static_cast<Byte*>(data), 2 * token_stride, 2 * stream_stride};
}

template <class Args>
InputRows checked_residual(const Args& args, const Sizes& sizes) {
  return checked_rows<const unsigned char>("residual", args.residual, sizes, sizes.streams,
                                           args.residual_token_stride, args.residual_stream_stride);
}

bool are_same(const InputRows& input, const OutputRows& output) {
  return input == InputRows{output.data, output.token_stride, output.stream_stride};
}

void place_workspace(PreProblem& problem, void* workspace, int64_t bytes) {
  require_pointer(workspace, "workspace");
  require(bytes >= workspace_bytes(problem), "workspace_bytes is ", bytes, "; these sizes need ",
          workspace_bytes(problem));
  const auto skipped = -reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment;
  const int64_t records = std::min(problem.tokens, tokens_per_part(problem)) * problem.slices();
  problem.slice_sums = reinterpret_cast<float*>(static_cast<unsigned char*>(workspace) + skipped);
  problem.slice_squares = problem.slice_sums + records * problem.rows;
}

// The fields that mhc_pre and mhc_head share.
template <class Args>
PreProblem checked_collapse(const Args& args, bool is_head) {
  PreProblem problem{};
  static_cast<Sizes&>(problem) = checked_sizes(args.dtype, args.streams, args.tokens, args.hidden);
  require_eps(args.rms_eps, "rms_eps");
  require_eps(args.hc_eps, "hc_eps");
  if (args.norm_weight != nullptr) {
    require_float_type(args.norm_dtype, "norm_dtype");
    require_eps(args.norm_eps, "norm_eps");
  }
  if (args.tokens == 0) return problem;

  require(args.hidden > 0, "hidden is 0, so the tokens have no mean square");
  require_pointer(args.fn, "fn");
  require_pointer(args.scale, "scale");
  require_pointer(args.base, "base");
  problem.rows = is_head ? args.streams : projection_rows(args.streams);
  problem.residual = checked_residual(args, problem);
  problem.fn = args.fn;
  problem.scale = args.scale;
  problem.base = args.base;
  problem.rms_eps = args.rms_eps;
  problem.hc_eps = args.hc_eps;
  problem.norm_weight = args.norm_weight;
  problem.norm_dtype = args.norm_dtype;
  problem.norm_eps = args.norm_eps;
  problem.layer_input = checked_rows<unsigned char>("layer_input", args.layer_input, problem, 1,
                                                    args.layer_input_token_stride, 0);
  require(args.layer_input != args.residual, "layer_input is residual; it cannot work in place");
  place_workspace(problem, args.workspace, args.workspace_bytes);
  return problem;
}

// Says which of a fused call's two structs is at fault.
template <class Args>
auto checked_half(const Args* args, const char* name) {
  const Args given = read_struct(args, name);
  try {
    return checked(given);
  } catch (const Error& error) {
    fail(error.status(), "in ", name, ", ", error.what());
  }
}

}  // namespace

int64_t tokens_per_part(const Sizes& sizes) { return (1 << 20) / std::max(4, sizes.slices()); }

int64_t workspace_bytes(const Sizes& sizes) {
  const int64_t records = std::min(sizes.tokens, tokens_per_part(sizes)) * sizes.slices();
  if (records == 0) return 0;
  return records * (projection_rows(sizes.streams) + 1) * int64_t{sizeof(float)} +
         kWorkspaceAlignment;
}

Sizes checked_sizes(isobit_dtype dtype, int32_t streams, int64_t tokens, int64_t hidden) {
  require(dtype == ISOBIT_F16 || dtype == ISOBIT_BF16, "dtype is ", dtype,
          "; it must be ISOBIT_F16 or ISOBIT_BF16");
  require(streams >= 1 && streams <= kMaxStreams, "streams is ", streams,
          "; it must be from 1 to 8");
  require_size(tokens, "tokens");
  require(hidden >= 0 && hidden <= kMaxHidden, "hidden is ", hidden, "; it must be from 0 to 2^24");
  require_product(tokens, streams * hidden, "tokens times a token's elements");
  return {dtype, streams, tokens, static_cast<int>(hidden),
          static_cast<int>(ceil_div(hidden, kSliceColumns))};
}

PostProblem checked(const isobit_mhc_post_args& args) {
  PostProblem problem{};
  static_cast<Sizes&>(problem) = checked_sizes(args.dtype, args.streams, args.tokens, args.hidden);
  if (args.tokens == 0 || args.hidden == 0) return problem;

  require_pointer(args.post, "post");
  require_pointer(args.comb, "comb");
  problem.x = checked_rows<const unsigned char>("x", args.x, problem, 1, args.x_token_stride, 0);
  problem.residual = checked_residual(args, problem);
  problem.post = args.post;
  problem.comb = args.comb;
  problem.out = checked_rows<unsigned char>("out", args.out, problem, args.streams,
                                            args.out_token_stride, args.out_stream_stride);
  require(args.out != args.residual || are_same(problem.residual, problem.out),
          "out is residual, but their strides differ");
  require(args.out != args.x, "out is x; only residual can be overwritten");
  return problem;
}

PreProblem checked(const isobit_mhc_pre_args& args) {
  PreProblem problem = checked_collapse(args, false);
  require(args.sinkhorn_iters >= 1, "sinkhorn_iters is ", args.sinkhorn_iters,
          "; it must be at least 1");
  if (args.tokens == 0) return problem;

  require_pointer(args.post, "post");
  require_pointer(args.comb, "comb");
  require(args.pre == nullptr || args.pre != args.pre_in, "pre is pre_in; use two buffers in turn");
  problem.post_mult = args.post_mult;
  problem.sinkhorn_iters = args.sinkhorn_iters;
  problem.pre_in = args.pre_in;
  problem.pre = args.pre;
  problem.post = args.post;
  problem.comb = args.comb;
  problem.mixes = args.mixes;
  return problem;
}

PreProblem checked(const isobit_mhc_head_args& args) { return checked_collapse(args, true); }

PostPreProblem checked(const isobit_mhc_post_pre_args& args) {
  const PostPreProblem both{checked_half(args.post, "post"), checked_half(args.pre, "pre")};
  require(static_cast<const Sizes&>(both.post) == both.pre,
          "post and pre differ in dtype, streams, tokens or hidden");
  if (both.pre.tokens == 0) return both;

  require(are_same(both.pre.residual, both.post.out),
          "pre.residual must be post.out, with the same strides");
  const unsigned char* layer_input = both.pre.layer_input.data;
  require(layer_input != both.post.x.data && layer_input != both.post.residual.data,
          "pre.layer_input is an input of post; it needs a buffer of its own");
  return both;
}

}  // namespace isobit::mhc
