// The arguments of the mHC family.
#include "runtime/description.h"

#include "ops/mhc/api.h"
#include "ops/mhc/operators.h"

namespace isobit {
namespace {

template <class Args>
void describe_streams(Layout& d) {
  d.dtype(FIELD(dtype), "f16 bf16");
  d.extent(FIELD(streams)).within(1, mhc::kMaxStreams);
  d.extent(FIELD(tokens));
  d.extent(FIELD(hidden), mhc::kMaxHidden);
  d.input(FIELD(residual), "dtype", "*tokens, streams, hidden")
      .strided({FIELD(residual_token_stride), FIELD(residual_stream_stride)});
}

void describe_post(Layout& d) {
  using Args = isobit_mhc_post_args;
  describe_streams<Args>(d);
  d.input(FIELD(x), "dtype", "*tokens, hidden").strided({FIELD(x_token_stride)});
  d.input(FIELD(post), "f32", "*tokens, streams");
  d.input(FIELD(comb), "f32", "*tokens, streams, streams");
  d.output(FIELD(out), "dtype", "*tokens, streams, hidden")
      .strided({FIELD(out_token_stride), FIELD(out_stream_stride)});
  d.may_be("out", "residual");
}

template <class Args>
int64_t workspace_bytes(const Args& args) {
  return mhc::workspace_bytes(args.tokens, args.streams, args.hidden);
}

// The fields that mhc_pre and mhc_head share. The projection has `rows` rows.
template <class Args>
void describe_collapse(Layout& d, const char* rows, const char* scales) {
  describe_streams<Args>(d);
  d.rule("hidden or not tokens", "$hidden is 0, so the tokens have no mean square");
  d.input(FIELD(fn), "f32", concat(rows, ", streams * hidden"));
  d.input(FIELD(scale), "f32", scales).flat();
  d.input(FIELD(base), "f32", rows);
  d.number(FIELD(rms_eps)).not_negative();
  d.number(FIELD(hc_eps)).not_negative();
  d.dtype(FIELD(norm_dtype)).only_when("norm_weight");
  d.number(FIELD(norm_eps)).not_negative().only_when("norm_weight");
  d.input(FIELD(norm_weight), "norm_dtype", "hidden").optional();
  d.output(FIELD(layer_input), "dtype", "*tokens, hidden")
      .strided({FIELD(layer_input_token_stride)});
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes<Args>);
}

void describe_pre(Layout& d) {
  using Args = isobit_mhc_pre_args;
  const char* rows = "streams * (2 + streams)";
  describe_collapse<Args>(d, rows, "3");
  d.number(FIELD(post_mult));
  d.number(FIELD(sinkhorn_iters)).within(1, INT32_MAX);
  d.input(FIELD(pre_in), "f32", "*tokens, streams").optional();
  d.output(FIELD(pre), "f32", "*tokens, streams").optional();
  d.output(FIELD(post), "f32", "*tokens, streams");
  d.output(FIELD(comb), "f32", "*tokens, streams, streams");
  d.output(FIELD(mixes), "f32", concat("*tokens, ", rows)).optional();
}

void describe_post_pre(Layout& d) {
  using Args = isobit_mhc_post_pre_args;
  d.nested<isobit_mhc_post_args>(FIELD(post), "mhc_post_args", describe_post);
  d.nested<isobit_mhc_pre_args>(FIELD(pre), "mhc_pre_args", describe_pre);
  d.rule(
      "post.dtype == pre.dtype and post.streams == pre.streams and post.tokens == pre.tokens and "
      "post.hidden == pre.hidden",
      "post and pre differ in dtype, streams, tokens or hidden");
  d.rule("pre.residual == post.out", "pre.residual must be post.out, with the same strides")
      .if_work();
  d.may_be("post.out", "pre.residual");
  // A token's gates have been read before its new ones are written.
  d.may_be("pre.pre", "post.post");
  d.may_be("pre.post", "post.post");
  d.may_be("pre.comb", "post.comb");
}

}  // namespace

void describe_mhc(Registry& registry) {
  Description& pre = registry.add<op::mhc_pre>(mhc::run_pre);
  describe_pre(pre);
  pre.signature(
      "residual, fn, scale, base, rms_eps=1e-6, hc_eps=1e-6, sinkhorn_iters=20, post_mult=2.0, "
      "norm_weight=None, norm_eps=1e-6, pre_in=None -> pre, post, comb, layer_input");

  Description& post = registry.add<op::mhc_post>(mhc::run_post);
  describe_post(post);
  post.signature("x, residual, post, comb -> out");

  describe_post_pre(registry.add<op::mhc_post_pre>(mhc::run_post_pre));

  Description& head = registry.add<op::mhc_head>(mhc::run_head);
  describe_collapse<isobit_mhc_head_args>(head, "streams", "1");
  head.signature(
      "residual, fn, scale, base, rms_eps=1e-6, hc_eps=1e-6, norm_weight=None, norm_eps=1e-6 "
      "-> layer_input");
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(mhc_pre);
ISOBIT_DEFINE_CALL(mhc_post);
ISOBIT_DEFINE_CALL(mhc_post_pre);
ISOBIT_DEFINE_CALL(mhc_head);
