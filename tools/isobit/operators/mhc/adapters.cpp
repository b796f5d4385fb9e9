// From a case's tensors to the arguments of the mHC operators.
#include "operators/mhc/adapters.h"

#include "base/arguments.h"
#include "isobit/mhc.hpp"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/mhc/digests.inc"
};

// With the attribute "hidden", only the start of each row counts, and the rest is padding.
struct Geometry {
  std::string type;
  int64_t tokens;
  int64_t streams;
  int64_t pitch;
  int64_t hidden;
};

Geometry geometry_of(const Case& given) {
  const Tensor& residual = given.tensor("residual");
  const Shape& shape = residual.shape;
  require((residual.type == "BF16" || residual.type == "F16") && shape.size() == 3 &&
              shape[1] >= 1 && shape[1] <= 8,
          "tensor 'residual' is ", residual.type, " ", to_string(shape),
          ", not BF16 or F16 [T, n, H] with n from 1 to 8");
  const int64_t hidden = given.integer("hidden", shape[2]);
  require(hidden >= 0 && hidden <= shape[2], "attribute 'hidden' is ", hidden,
          ", but the rows of 'residual' have ", shape[2], " elements");
  return {residual.type, shape[0], shape[1], shape[2], hidden};
}

template <class Args>
Args sized_args(const Geometry& geometry) {
  Args args{};
  args.struct_size = sizeof args;
  args.dtype = dtype_of(geometry.type);
  args.streams = static_cast<int32_t>(geometry.streams);
  args.tokens = geometry.tokens;
  args.hidden = geometry.hidden;
  args.residual_stream_stride = geometry.pitch;
  return args;
}

const float* floats(Frame& frame, const std::string& name, const Shape& shape) {
  frame.given().expect(name, "F32", shape);
  return frame.input<float>(name);
}

// The fields that mhc_pre and mhc_head share, but for the residual itself.
template <class Args>
Args collapse_args(Frame& frame, const Geometry& geometry, int64_t rows, int64_t scales) {
  const Case& given = frame.given();
  auto args = sized_args<Args>(geometry);
  args.workspace_bytes = mhc_workspace_bytes(args.tokens, args.streams, args.hidden);
  args.workspace = frame.workspace(args.workspace_bytes);
  args.fn = floats(frame, "fn", {rows, geometry.streams * geometry.hidden});
  args.scale = floats(frame, "scale", {scales});
  args.base = floats(frame, "base", {rows});
  args.rms_eps = given.real("rms_eps");
  args.hc_eps = given.real("hc_eps");
  if (given.has_tensor("norm_weight")) {
    const std::string& type = given.tensor("norm_weight").type;
    given.expect("norm_weight", type == "F16" || type == "BF16" ? type : "F32", {geometry.hidden});
    args.norm_weight = frame.input("norm_weight");
    args.norm_dtype = dtype_of(type);
    args.norm_eps = given.real("norm_eps");
  }
  args.layer_input = frame.output("layer_input", geometry.type, {args.tokens, args.hidden});
  return args;
}

Invoke bind_pre(Frame& frame) {
  return [args = bind_mhc_pre_args(frame)](const Context& context, isobit_stream stream) {
    mhc_pre(context, args, stream);
  };
}

Invoke bind_post(Frame& frame) {
  return [args = bind_mhc_post_args(frame)](const Context& context, isobit_stream stream) {
    mhc_post(context, args, stream);
  };
}

Invoke bind_post_pre(Frame& frame) {
  const isobit_mhc_post_args post = bind_mhc_post_args(frame);
  const isobit_mhc_pre_args pre = bind_mhc_pre_args(frame, &post);
  return [post, pre](const Context& context, isobit_stream stream) {
    mhc_post_pre(context, post, pre, stream);
  };
}

Invoke bind_head(Frame& frame) {
  const Geometry geometry = geometry_of(frame.given());
  auto args = collapse_args<isobit_mhc_head_args>(frame, geometry, geometry.streams, 1);
  args.residual = frame.input("residual");
  return [args](const Context& context, isobit_stream stream) { mhc_head(context, args, stream); };
}

constexpr char kPre[] = "mhc_pre";
constexpr char kPost[] = "mhc_post";
constexpr char kPostPre[] = "mhc_post_pre";
constexpr char kHead[] = "mhc_head";

template <const char* kOp>
Adapter adapter(Invoke (*bind)(Frame&)) {
  return {kOp, bind, [] { return mhc_conformance_cases(kOp); }, kDigests,
          [] { return mhc_workloads(kOp); }};
}

}  // namespace

isobit_mhc_post_args bind_mhc_post_args(Frame& frame) {
  const Case& given = frame.given();
  const Geometry geometry = geometry_of(given);
  const auto& [type, tokens, n, pitch, hidden] = geometry;
  auto args = sized_args<isobit_mhc_post_args>(geometry);
  given.expect("x", type, {tokens, pitch});
  args.x = frame.input("x");
  args.x_token_stride = pitch;
  args.post = floats(frame, "post", {tokens, n});
  args.comb = floats(frame, "comb", {tokens, n, n});
  if (given.integer("in_place", 0) != 0) {
    args.residual = args.out = frame.in_out("out", given.tensor("residual"));
    args.out_stream_stride = pitch;
  } else {
    args.residual = frame.input("residual");
    args.out = frame.output("out", type, {tokens, n, hidden});
  }
  return args;
}

isobit_mhc_pre_args bind_mhc_pre_args(Frame& frame, const isobit_mhc_post_args* after) {
  const Case& given = frame.given();
  const Geometry geometry = geometry_of(given);
  const int64_t tokens = geometry.tokens;
  const int64_t n = geometry.streams;
  auto args = collapse_args<isobit_mhc_pre_args>(frame, geometry, n * (2 + n), 3);
  args.residual = after != nullptr ? after->out : frame.input("residual");
  if (after != nullptr) args.residual_stream_stride = after->out_stream_stride;
  args.post_mult = given.real("post_mult");
  const int64_t iterations = given.integer("sinkhorn_iters");
  require(iterations >= 1 && iterations <= INT32_MAX, "attribute 'sinkhorn_iters' is ", iterations,
          "; it must be from 1 to 2^31 - 1");
  args.sinkhorn_iters = static_cast<int32_t>(iterations);
  if (given.has_tensor("pre_in")) args.pre_in = floats(frame, "pre_in", {tokens, n});
  args.pre = frame.output<float>("pre", "F32", {tokens, n});
  args.post = frame.output<float>("post", "F32", {tokens, n});
  args.comb = frame.output<float>("comb", "F32", {tokens, n, n});
  if (given.integer("write_mixes", 0) != 0) {
    args.mixes = frame.output<float>("mixes", "F32", {tokens, n * (2 + n)});
  }
  return args;
}

void add_mhc_adapters(std::vector<Adapter>& list) {
  list.push_back(adapter<kPre>(bind_pre));
  list.push_back(adapter<kPost>(bind_post));
  list.push_back(adapter<kPostPre>(bind_post_pre));
  list.push_back(adapter<kHead>(bind_head));
}

}  // namespace isobit::tools
