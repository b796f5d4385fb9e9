// The bits: against the model, and against the same token in other company.
#include "ops/mhc/support.h"
#include "support/cpu_targets.h"

namespace isobit::test {
namespace {

class MhcBits : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(MhcBits);

// With the conformance run, this ties every built-in digest to the model.
TEST(MhcBitsOnCpu, ConformanceCasesMatchTheModelOnEveryTarget) {
  for (const char* op : kMhcOperators) {
    for (const tools::Recipe& recipe : tools::mhc_conformance_cases(op)) {
      const Case given = recipe.make();
      ASSERT_EQ(difference_on_cpu_targets(given, mhc_model(given)), "") << recipe.name;
    }
  }
}

// Few tokens over several spans, more rows than are held at once, and a batch of several rounds.
TEST(MhcBitsOnCpu, EveryWayOfSharingTheProjectionMatchesTheModel) {
  for (const auto& [tokens, streams, hidden] :
       {std::array{3, 3, 1344}, {8, 8, 256}, {13, 5, 290}}) {
    const Case given = mhc_case({.tokens = tokens, .streams = streams, .hidden = hidden});
    EXPECT_EQ(difference_on_cpu_targets(given, mhc_model(given)), "") << streams;
  }
  const Case few = mhc_case({.tokens = 5, .streams = 1, .hidden = 1030, .sinkhorn_iters = 1});
  const std::vector<int64_t> tokens = cycle(199, 5);
  const Tensors got = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1}),
                                     {few.attributes, select_tokens(few.tensors, tokens)});
  EXPECT_EQ(tools::first_difference(got, select_tokens(mhc_model(few), tokens)), "");
}

TEST_P(MhcBits, RandomOptionsMatchTheModelUnderEveryVariant) {
  constexpr std::array kNorms{"", "F32", "BF16", "F16"};
  Generator random("mhc options");
  for (int trial = 0; trial < 32; ++trial) {
    const bool tuned = trial >= 24;
    MhcSpec spec{kMhcOperators[trial % 4], random.between(1, 5), tuned ? 4 : 1 + trial / 3};
    spec.hidden = tuned ? 64 * random.between(1, 9) : random.between(1, 300);
    spec.type = random.between(0, 1) == 0 ? "BF16" : "F16";
    spec.values = random.between(0, 1) == 0 ? MhcValues::kRowScaled : MhcValues::kPlain;
    spec.norm_type = kNorms[random.between(0, tuned ? 1 : 3)];
    spec.shifted = random.between(0, 1) == 0;
    spec.padding = random.between(0, 2) * (tuned ? 8 : 1);
    spec.in_place = random.between(0, 1) == 0;
    spec.misalign = trial % 5 == 0 && !tuned ? random.between(1, 15) : 0;
    spec.sinkhorn_iters = random.between(1, 3);
    const Case given = tools::make_mhc_case(random, spec);
    SCOPED_TRACE(trial);
    expect_outputs(given, mhc_model(given));
  }
}

// The GPU gets every shape class, and the overlapped parts, at the widths of real models.
TEST_P(MhcBits, ATokenIsTheSameAloneAndAnywhereInAnyBatch) {
  const bool on_gpu = GetParam() == ISOBIT_BACKEND_GPU;
  const auto batches =
      on_gpu ? std::vector<int64_t>{1, 17, 64, 131, 259, 1031, 3001} : std::vector<int64_t>{1, 26};
  for (const char* op : kMhcOperators) {
    for (const bool norm : {false, true}) {
      const int64_t hidden = !on_gpu ? 64 : norm ? 7168 : 4096;
      const Case few = mhc_case({.op = op,
                                 .tokens = 7,
                                 .hidden = hidden,
                                 .norm_type = norm ? "BF16" : "",
                                 .sinkhorn_iters = 2});
      const Tensors expected = mhc_model(few);
      for (const int64_t batch : batches) {
        SCOPED_TRACE(concat(op, " ", hidden, " ", batch));
        const std::vector<int64_t> tokens = cycle(batch, 7);
        expect_outputs({few.attributes, select_tokens(few.tensors, tokens)},
                       select_tokens(expected, tokens));
      }
    }
  }
}

// Enough tokens for two parts on a simulator's few multiprocessors. The GPU gets its parts above.
TEST_P(MhcBits, OverlappedPartsLeaveNoTokenOut) {
  const Case few = mhc_case({.tokens = 5, .hidden = 64, .norm_type = "BF16", .sinkhorn_iters = 1});
  const std::vector<int64_t> tokens = cycle(1301, 5);
  const Case given{few.attributes, select_tokens(few.tensors, tokens)};
  const Tensors expected = select_tokens(mhc_model(few), tokens);
  for (const std::string& variant : variants("mhc_pre")) {
    if (!variant.starts_with("overlap") && GetParam() != ISOBIT_BACKEND_CPU) continue;
    tools::BoundCase bound(context(), given);
    const size_t launches = bound.run(variant).size();
    if (GetParam() >= ISOBIT_BACKEND_SIM32) {
      EXPECT_GT(launches, 2U);
    }
    EXPECT_EQ(tools::first_difference(bound.frame().outputs(), expected), "");
  }
}

// The tuned kernels divide another way for some hc_eps. Saturated logits give the smallest entries.
// The grid's batch is long enough for a cluster to iterate on whole tiles.
TEST_P(MhcBits, SinkhornMatchesTheModelForAnyEps) {
  for (const char* eps : {"0", "1e-44", "1e-25", "1.46e-11", "9.7e-4", "3", "3e38"}) {
    for (const bool grid : {false, true}) {
      if (grid && eps != std::string_view("1e-25") && eps != std::string_view("1.46e-11")) continue;
      Case given = mhc_case({.tokens = grid ? 65 : 4,
                             .hidden = grid ? 576 : 64,
                             .values = MhcValues::kSaturated,
                             .sinkhorn_iters = grid ? 3 : 12,
                             .grid = grid,
                             .on_one_multiprocessor = grid});
      given.attributes["hc_eps"] = eps;
      SCOPED_TRACE(concat(eps, " ", grid));
      expect_outputs(given, mhc_model(given));
    }
  }
}

TEST_P(MhcBits, FusedEqualsUnfusedWithTheNormTheShiftAndInPlace) {
  for (int options = 0; options < 8; ++options) {
    const Case fused = mhc_case({.op = "mhc_post_pre",
                                 .tokens = 3,
                                 .hidden = 320,
                                 .norm_type = (options & 1) != 0 ? "BF16" : "",
                                 .shifted = (options & 2) != 0,
                                 .in_place = (options & 4) != 0,
                                 .sinkhorn_iters = 2});
    Case step = fused;
    step.attributes["op"] = "mhc_post";
    const Tensor out = tools::execute(context(), step).at("out");
    step.attributes["op"] = "mhc_pre";
    step.tensors["residual"] = out;
    Tensors expected = tools::execute(context(), step);
    expected["out"] = out;
    SCOPED_TRACE(options);
    expect_outputs(fused, expected);
  }
}

TEST_P(MhcBits, HeadIsPreWithItsFirstRows) {
  const Case pre = mhc_case({.tokens = 3, .hidden = 320, .norm_type = "F32"});
  Case head = pre;
  head.attributes["op"] = "mhc_head";
  head.tensors["fn"] = select_tokens(pre.tensor("fn"), cycle(4, 4));
  head.tensors["base"] = select_tokens(pre.tensor("base"), cycle(4, 4));
  head.tensors["scale"] = select_tokens(pre.tensor("scale"), {0});
  expect_outputs(head, {{"layer_input", tools::execute(context(), pre).at("layer_input")}});
}

TEST_P(MhcBits, ANanOrAnInfinityStaysInItsToken) {
  const std::vector<int64_t> clean{0, 2, 3, 5};
  for (const char* op : kMhcOperators) {
    Case given =
        mhc_case({.op = op, .tokens = 7, .hidden = 64, .norm_type = "BF16", .sinkhorn_iters = 2});
    const Tensors expected = select_tokens(mhc_model(given), clean);
    const auto residual = given.tensors["residual"].as<uint16_t>();
    residual[1 * 256 + 5] = 0x7fc1;
    residual[4 * 256 + 255] = 0x7f80;
    residual[6 * 256 + 64] = 0xff80;
    for (const std::string& variant : variants(op)) {
      const Tensors got = tools::execute(context(), given, variant);
      EXPECT_EQ(tools::first_difference(select_tokens(got, clean), expected), "") << op << variant;
      EXPECT_EQ(select_tokens(got, {1}).begin()->second.bytes,
                select_tokens(mhc_model(given), {1}).begin()->second.bytes);
    }
  }
}

TEST_P(MhcBits, RunsInAGraphOnItsOwnStream) {
  for (const char* op : kMhcOperators) {
    const Case given = mhc_case({.op = op, .tokens = 3, .hidden = 128, .norm_type = "BF16"});
    expect_outputs_from_graph(given, mhc_model(given));
  }
}

// As an engine calls it: the streams are updated in place as [n, T, H], one pair of
// buffers carries post and comb from layer to layer, and `pre` is not asked for.
TEST_P(MhcBits, LayersChainThroughOneSetOfStreamMajorBuffers) {
  constexpr int64_t kTokens = 5;
  constexpr int64_t kHidden = 128;
  constexpr int64_t kLayers = 3;
  const auto transposed = [](Tensor tensor, int64_t rows, int64_t columns) {
    std::vector<int64_t> order(rows * columns);
    for (int64_t k = 0; k < rows * columns; ++k) order[k] = k % rows * columns + k / rows;
    tensor.shape = {rows * columns, kHidden};
    return select_tokens(tensor, order);
  };
  const Case given =
      mhc_case({.op = "mhc_post_pre", .tokens = kTokens, .hidden = kHidden, .sinkhorn_iters = 2});
  Case layer = given;
  Tensors model;
  for (int k = 0; k < kLayers; ++k) {
    model = mhc_model(layer);
    layer.tensors["residual"] = model["out"];
    for (const char* name : {"post", "comb"}) layer.tensors[name] = model[name];
  }

  const Tensor stream_major = transposed(given.tensor("residual"), kTokens, 4);
  for (const std::string& variant : variants("mhc_post_pre")) {
    tools::Frame frame(context(), given);
    isobit_mhc_post_args post = tools::bind_mhc_post_args(frame);
    isobit_mhc_pre_args pre = tools::bind_mhc_pre_args(frame, &post);
    pre.residual = post.residual = post.out = frame.in_out("streams", stream_major);
    pre.residual_token_stride = post.residual_token_stride = post.out_token_stride = kHidden;
    pre.residual_stream_stride = post.residual_stream_stride = post.out_stream_stride =
        kTokens * kHidden;
    post.post = pre.post = static_cast<float*>(frame.in_out("gates", given.tensor("post")));
    post.comb = pre.comb = static_cast<float*>(frame.in_out("matrix", given.tensor("comb")));
    pre.layer_input = frame.output("spaced", "BF16", {2 * kTokens, kHidden});
    pre.layer_input_token_stride = 2 * kHidden;
    pre.pre = nullptr;
    frame.reset(0xff);
    const Context chosen = tools::with_variant(context(), "mhc_post_pre", variant);
    for (int k = 0; k < kLayers; ++k) mhc_post_pre(chosen, post, pre, machine().stream());

    const Tensors got = frame.outputs();
    frame.check_untouched();
    SCOPED_TRACE(variant);
    EXPECT_TRUE(transposed(got.at("streams"), 4, kTokens).bytes == model["out"].bytes);
    EXPECT_TRUE(got.at("gates") == model["post"] && got.at("matrix") == model["comb"]);
    EXPECT_TRUE(select_tokens(got.at("spaced"), {0, 2, 4, 6, 8}) == model["layer_input"]);
    EXPECT_TRUE(select_tokens(got.at("spaced"), {1, 3, 5, 7, 9}).bytes ==
                std::vector<uint8_t>(2 * kTokens * kHidden, 0xff));
  }
}

}  // namespace
}  // namespace isobit::test
