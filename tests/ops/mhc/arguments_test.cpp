#include <cmath>
#include <functional>

#include "ops/mhc/support.h"

namespace isobit::test {
namespace {

using Post = isobit_mhc_post_args;
using Pre = isobit_mhc_pre_args;

class MhcArguments : public testing::Test {
 protected:
  // The fused call must reject it before its first half writes anything.
  void expect_rejected(const std::string& message, const std::function<void(Post&, Pre&)>& spoil) {
    Post post = post_;
    Pre pre = pre_;
    spoil(post, pre);
    frame_.reset(0xff);
    const Tensors before = frame_.outputs();
    const isobit_mhc_post_pre_args both{sizeof both, &post, &pre};
    EXPECT_EQ(isobit_mhc_post_pre(context_.get(), &both, nullptr), ISOBIT_INVALID_ARGUMENT);
    EXPECT_TRUE(contains(isobit_last_error(), "isobit_mhc_post_pre: " + message));
    EXPECT_TRUE(frame_.outputs_equal(before)) << message;
  }

  void expect_post_rejected(const std::string& message, const std::function<void(Post&)>& spoil) {
    expect_rejected("post." + message, [&](Post& post, Pre&) { spoil(post); });
    Post post = post_;
    spoil(post);
    EXPECT_TRUE(
        contains(error_of([&] { mhc_post(context_, post); }), "isobit_mhc_post: " + message));
  }

  void expect_pre_rejected(const std::string& message, const std::function<void(Pre&)>& spoil) {
    expect_rejected("pre." + message, [&](Post&, Pre& pre) { spoil(pre); });
    Pre pre = pre_;
    spoil(pre);
    EXPECT_TRUE(contains(error_of([&] { mhc_pre(context_, pre); }), "isobit_mhc_pre: " + message));
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
  Case given_ = mhc_case(
      {.op = "mhc_post_pre", .tokens = 3, .hidden = 8, .norm_type = "F32", .shifted = true});
  tools::Frame frame_{context_, given_};
  Post post_ = tools::bind_mhc_post_args(frame_);
  Pre pre_ = tools::bind_mhc_pre_args(frame_, &post_);
};

TEST_F(MhcArguments, EachFaultOfPostNamesItsArgument) {
  expect_post_rejected("dtype is 1", [](Post& a) { a.dtype = ISOBIT_F32; });
  expect_post_rejected("streams is 0", [](Post& a) { a.streams = 0; });
  expect_post_rejected("streams is 9", [](Post& a) { a.streams = 9; });
  expect_post_rejected("tokens is -1", [](Post& a) { a.tokens = -1; });
  expect_post_rejected("hidden is 16777217", [](Post& a) { a.hidden = (1 << 24) + 1; });
  expect_post_rejected("x is null", [](Post& a) { a.x = nullptr; });
  expect_post_rejected("residual is null", [](Post& a) { a.residual = nullptr; });
  expect_post_rejected("post is null", [](Post& a) { a.post = nullptr; });
  expect_post_rejected("comb is null", [](Post& a) { a.comb = nullptr; });
  expect_rejected("post.out is null", [](Post& a, Pre& b) { b.residual = a.out = nullptr; });
  expect_rejected("post.residual has over 2^56 elements",
                  [](Post& a, Pre& b) { a.tokens = b.tokens = int64_t{1} << 55; });
  expect_post_rejected("x_token_stride is 7", [](Post& a) { a.x_token_stride = 7; });
  expect_post_rejected("out_stream_stride is -8", [](Post& a) { a.out_stream_stride = -8; });
  expect_post_rejected("out_token_stride is 9223", [](Post& a) { a.out_token_stride = INT64_MAX; });
  expect_post_rejected("out_token_stride (24) and", [](Post& a) { a.out_token_stride = 24; });
  expect_rejected("post.out is post.x", [](Post& a, Pre&) { a.x = a.out; });
  expect_rejected("post.out is post.residual, but", [](Post& a, Pre&) {
    a.residual = a.out;
    a.residual_token_stride = 40;
  });
}

TEST_F(MhcArguments, EachFaultOfPreNamesItsArgument) {
  expect_pre_rejected("hidden is 0", [](Pre& a) { a.hidden = 0; });
  expect_pre_rejected("fn is null", [](Pre& a) { a.fn = nullptr; });
  expect_pre_rejected("scale is null", [](Pre& a) { a.scale = nullptr; });
  expect_pre_rejected("base is null", [](Pre& a) { a.base = nullptr; });
  expect_pre_rejected("post is null", [](Pre& a) { a.post = nullptr; });
  expect_pre_rejected("comb is null", [](Pre& a) { a.comb = nullptr; });
  expect_pre_rejected("layer_input is null", [](Pre& a) { a.layer_input = nullptr; });
  expect_rejected("pre.layer_input is pre.residual",
                  [](Post& a, Pre& b) { b.layer_input = a.out; });
  expect_pre_rejected("rms_eps must be", [](Pre& a) { a.rms_eps = -1; });
  expect_pre_rejected("hc_eps must be", [](Pre& a) { a.hc_eps = NAN; });
  expect_pre_rejected("norm_eps must be", [](Pre& a) { a.norm_eps = INFINITY; });
  expect_pre_rejected("norm_dtype is 0", [](Pre& a) { a.norm_dtype = 0; });
  expect_pre_rejected("sinkhorn_iters is 0", [](Pre& a) { a.sinkhorn_iters = 0; });
  expect_rejected("pre.pre is pre.pre_in", [](Post&, Pre& a) { a.pre_in = a.pre; });
  expect_pre_rejected("workspace is null", [](Pre& a) { a.workspace = nullptr; });
  expect_pre_rejected("workspace_bytes is", [](Pre& a) { --a.workspace_bytes; });
}

TEST_F(MhcArguments, TheHalvesOfAFusedCallMustAgree) {
  expect_rejected("post and pre differ", [](Post&, Pre& pre) { pre.tokens = 2; });
  expect_rejected("pre.residual must be",
                  [](Post& post, Pre& pre) { pre.residual = post.residual; });
  expect_rejected("pre.layer_input is post.x",
                  [](Post& post, Pre& pre) { post.x = pre.layer_input; });
  expect_rejected("post.out is pre.residual, but their strides differ",
                  [](Post&, Pre& pre) { pre.residual_token_stride = 40; });
  expect_rejected("pre.comb is post.post", [](Post& post, Pre& pre) { post.post = pre.comb; });
  expect_rejected("pre.post overlaps post.post",
                  [](Post& post, Pre& pre) { post.post = pre.post + 1; });
  expect_rejected("pre.struct_size is 0", [](Post&, Pre& pre) { pre.struct_size = 0; });
  const isobit_mhc_post_pre_args half{sizeof half, nullptr, &pre_};
  EXPECT_EQ(isobit_mhc_post_pre(context_.get(), &half, nullptr), ISOBIT_INVALID_ARGUMENT);
  EXPECT_TRUE(contains(isobit_last_error(), "post is null"));
}

TEST_F(MhcArguments, ZeroElementsNeedNoPointers) {
  const Post post{.dtype = ISOBIT_F16, .streams = 4, .hidden = 64};
  const Pre pre{.dtype = ISOBIT_F16, .streams = 4, .hidden = 64, .sinkhorn_iters = 20};
  EXPECT_NO_THROW(mhc_post(context_, post));
  EXPECT_NO_THROW(mhc_post(context_, {.dtype = ISOBIT_F16, .streams = 4, .tokens = 5}));
  EXPECT_NO_THROW(mhc_pre(context_, pre));
  EXPECT_NO_THROW(mhc_post_pre(context_, post, pre));
  EXPECT_NO_THROW(mhc_head(context_, {.dtype = ISOBIT_F16, .streams = 4, .hidden = 64}));
  EXPECT_EQ(mhc_workspace_bytes(0, 4, 64), 0);
}

TEST_F(MhcArguments, TheWorkspaceNeverShrinksAsTheBatchGrows) {
  int64_t before = 0;
  for (int64_t tokens = 1; tokens < int64_t{1} << 40; tokens = tokens * 3 / 2 + 1) {
    const int64_t bytes = mhc_workspace_bytes(tokens, 4, 7168);
    EXPECT_GE(bytes, before);
    before = bytes;
  }
  EXPECT_LT(before, 105'000'000);
  EXPECT_TRUE(contains(error_of([&] { mhc_workspace_bytes(1, 9, 64); }), "streams is 9"));
}

TEST_F(MhcArguments, ACaseWithAWrongShapeNamesTheTensor) {
  for (const char* name :
       {"residual", "x", "post", "comb", "fn", "scale", "base", "pre_in", "norm_weight"}) {
    Case spoilt = given_;
    spoilt.tensors[name] = Tensor::make(given_.tensor(name).type, {2});
    EXPECT_TRUE(
        contains(error_of([&] { tools::execute(context_, spoilt); }), concat("'", name, "'")));
  }
}

}  // namespace
}  // namespace isobit::test
