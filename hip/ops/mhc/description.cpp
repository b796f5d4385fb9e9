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
int64_t packed_fn_bytes(const Args& args) {
  const bool is_head = std::is_same_v<Args, isobit_mhc_head_args>;
  return mhc::packed_bytes(is_head ? args.streams : mhc::projection_rows(args.streams),
                           args.streams, args.hidden);
}

template <class Args>
int64_t workspace_bytes(const Args& args) {
  const int64_t sums = mhc::workspace_bytes(args.tokens, args.streams, args.hidden);
  return sums + (sums != 0 && mhc::packs_fn(args) ? packed_fn_bytes(args) : 0);
}

template <class Args>
void describe_grid_and_rounded(Layout& d) {
  d.choice(FIELD(projection),
           {{"f32", ISOBIT_MHC_PROJECTION_F32}, {"grid", ISOBIT_MHC_PROJECTION_GRID}})
      .zero_means("0")
      .appended();
  d.input(FIELD(packed_fn), packed_fn_bytes<Args>).aligned(16).optional();
  d.rule("projection == 'grid' or not packed_fn", "$packed_fn is set, but $projection is not grid");
  d.choice(FIELD(precision),
           {{"standard", ISOBIT_PRECISION_STANDARD}, {"high", ISOBIT_PRECISION_HIGH}})
      .zero_means("0");
  d.rule(concat("not rounded or tokens <= ", linear::kMostRows,
                " and hidden <= ", linear::kMostInputs),
         "the rounded form takes up to 2^24 rows of up to 2^20 elements, not {tokens} of {hidden}");
  d.output(
       FIELD(rounded), FIELD(rounded_bytes),
       +[](const Args& args) {
         return linear::RoundedLayout(args.tokens, args.hidden, args.precision, 0).bytes;
       })
      .aligned(16)
      .optional();
  d.flag(FIELD(packed_fn_ready)).appended();
  d.rule("packed_fn or not packed_fn_ready", "$packed_fn_ready is set, but $packed_fn is null")
      .if_work();
  d.reserved(FIELD(reserved));
}

// The fields that mhc_pre and mhc_head share. The projection has `rows` rows.
template <class Args>
void describe_collapse(Layout& d, const char* rows, const char* scales) {
  describe_streams<Args>(d);
  d.rule("hidden or not tokens", "$hidden is 0, so the tokens have no mean square");
  d.input(FIELD(fn), "f32", concat(rows, ", streams * hidden")).only_when("not packed_fn");
  d.input(FIELD(scale), "f32", scales).flat();
  d.input(FIELD(base), "f32", rows);
  d.number(FIELD(rms_eps)).not_negative();
  d.number(FIELD(hc_eps)).not_negative();
  d.dtype(FIELD(norm_dtype)).only_when("norm_weight");
  d.number(FIELD(norm_eps)).not_negative().only_when("norm_weight");
  d.input(FIELD(norm_weight), "norm_dtype", "hidden").optional();
  d.output(FIELD(layer_input), "dtype", "*tokens, hidden")
      .strided({FIELD(layer_input_token_stride)});
  describe_grid_and_rounded<Args>(d);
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

void describe_pack(Description& d) {
  using Args = isobit_mhc_pack_args;
  d.extent(FIELD(streams)).within(1, mhc::kMaxStreams);
  d.extent(FIELD(rows), mhc::projection_rows(mhc::kMaxStreams));
  d.extent(FIELD(hidden), mhc::kMaxHidden);
  d.rule("rows == streams or rows == streams * (2 + streams)",
         "rows is {rows}; it must be {streams * (2 + streams)}, or {streams} for the head");
  d.input(FIELD(fn), "f32", "rows, streams * hidden");
  d.output(
       FIELD(packed), FIELD(packed_bytes),
       +[](const Args& args) { return mhc::packed_bytes(args.rows, args.streams, args.hidden); })
      .aligned(16);
  d.has_work_when("hidden");
  d.signature("fn, streams -> packed");
}

}  // namespace

void describe_mhc(Registry& registry) {
  Description& pre = registry.add<op::mhc_pre>(mhc::run_pre);
  describe_pre(pre);
  pre.signature(
      "residual, fn, scale, base, rms_eps=1e-6, hc_eps=1e-6, sinkhorn_iters=20, post_mult=2.0, "
      "norm_weight=None, norm_eps=1e-6, pre_in=None, projection='f32', packed_fn=None, "
      "packed_fn_ready=False -> pre, post, comb, layer_input");

  Description& post = registry.add<op::mhc_post>(mhc::run_post);
  describe_post(post);
  post.signature("x, residual, post, comb -> out");

  describe_post_pre(registry.add<op::mhc_post_pre>(mhc::run_post_pre));

  Description& head = registry.add<op::mhc_head>(mhc::run_head);
  describe_collapse<isobit_mhc_head_args>(head, "streams", "1");
  head.signature(
      "residual, fn, scale, base, rms_eps=1e-6, hc_eps=1e-6, norm_weight=None, norm_eps=1e-6, "
      "projection='f32', packed_fn=None, packed_fn_ready=False -> layer_input");

  describe_pack(registry.add<op::mhc_pack>(mhc::run_pack));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(mhc_pre);
ISOBIT_DEFINE_CALL(mhc_post);
ISOBIT_DEFINE_CALL(mhc_post_pre);
ISOBIT_DEFINE_CALL(mhc_head);
ISOBIT_DEFINE_CALL(mhc_pack);
