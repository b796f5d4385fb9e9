// `projection = grid` and the rounded form, beyond what the conformance cases show.
#include <algorithm>
#include <cmath>

#include "isobit/mhc.hpp"
#include "ops/mhc/grid.h"
#include "ops/mhc/grid_model.h"
#include "ops/mhc/support.h"
#include "support/cpu_targets.h"

namespace isobit::test {
namespace {

class MhcGrid : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(MhcGrid);

double projection_error(const Case& given) {
  const Tensors got = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given);
  return worst_error(got.at("mixes"), mhc_model_in_f64(given).at("mixes"));
}

TEST(MhcGridOnCpu, PackedBytesMatchTheModel) {
  for (const tools::Recipe& recipe : tools::mhc_pack_cases()) {
    const Case given = recipe.make();
    const MhcGridModel model(given.tensor("fn"), given.integer("streams"));
    EXPECT_EQ(difference_on_cpu_targets(given, {{"packed", model.packed()}}), "") << recipe.name;
  }
}

// Rows are taken a vector at a time, and these counts leave every remainder that can occur.
TEST(MhcGridOnCpu, EveryNumberOfRowsMatchesTheModel) {
  for (const char* op : {"mhc_pre", "mhc_head"}) {
    for (int64_t streams = 1; streams <= 8; ++streams) {
      const Case given = mhc_case({.op = op,
                                   .tokens = 2,
                                   .streams = streams,
                                   .hidden = 290,
                                   .sinkhorn_iters = 1,
                                   .grid = true,
                                   .packed = true});
      EXPECT_EQ(difference_on_cpu_targets(given, mhc_model(given)), "") << op << streams;
    }
  }
}

TEST(MhcGridOnCpu, TheKernelsGainIsTheQuotientForEverySignificand) {
  int wrong = 0;
  for (uint32_t fraction = 0; fraction < 1U << 23; ++fraction) {
    // From 2^-100 to the largest exponent, in turn.
    const float scale = numerics::float_of((27 + fraction % 228) << 23 | fraction);
    wrong += mhc::gain_for(scale) != mhc::kGridPeak / scale ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(MhcGridOnCpu, TheProjectionIsAsCloseToF64AsTf32) {
  for (const auto& [name, values] : {std::pair{"plain", MhcValues::kPlain},
                                     {"massive", MhcValues::kMassive},
                                     {"row_scaled", MhcValues::kRowScaled}}) {
    for (const auto& [tokens, hidden] : {std::pair{16, 4096}, {4, 7168}}) {
      const double error = projection_error(
          mhc_case({.tokens = tokens, .hidden = hidden, .values = values, .grid = true}));
      EXPECT_LT(error, 2e-4) << name << hidden;
      RecordProperty(concat(name, "_", hidden), tools::exact_text(static_cast<float>(error)));
    }
  }
}

// Only one stream has the channel, it is far larger than in kMassive, and rows differ in size.
TEST(MhcGridOnCpu, AHugeChannelAndSmallRowsCostNoAccuracy) {
  for (const float gain : {0.F, 0x1p-20F, 1.F}) {
    Case given = mhc_case({.tokens = 8, .hidden = 512, .grid = true});
    const auto fn = given.tensors["fn"].as<float>();
    for (int token = 0; token < 8; ++token) {
      given.tensors["residual"].as<uint16_t>()[token * 2048 + 700] = 0x4980;  // 2^20.
    }
    for (int row = 0; row < 24; ++row) fn[row * 2048 + 700] *= gain;
    for (int k = 0; k < 4 * 2048; ++k) fn[k] *= 0x1p-12F;
    EXPECT_LT(projection_error(given), 2e-4) << gain;

    // The small rows, by themselves.
    const auto got = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("mixes");
    std::vector<double> found = values_of(got);
    std::vector<double> expected = mhc_model_in_f64(given).at("mixes");
    for (size_t k = 0; k < found.size(); ++k) {
      if (k % 24 >= 4) found[k] = expected[k] = 0;
    }
    EXPECT_LT(worst_error(tensor_of("F32", got.shape, found), expected), 2e-4) << gain;
  }
}

// Every integer of both operands is at an end of its range, with like signs and with unlike ones.
TEST_P(MhcGrid, TheLargestSumsDoNotOverflow) {
  for (const int64_t streams : {4, 8}) {
    Case given = mhc_case(
        {.tokens = 2, .streams = streams, .hidden = 64, .sinkhorn_iters = 1, .grid = true});
    const auto residual = given.tensors["residual"].as<uint16_t>();
    std::ranges::fill(residual.first(residual.size() / 2), 0x3f80);
    std::ranges::fill(residual.last(residual.size() / 2), 0xbf80);
    const auto fn = given.tensors["fn"].as<float>();
    for (size_t k = 0; k < fn.size(); ++k) fn[k] = k / (64 * streams) % 2 == 0 ? 1 : -1;
    expect_outputs(given, mhc_model(given));
  }
}

TEST_P(MhcGrid, RandomOptionsMatchTheModelUnderEveryVariant) {
  constexpr std::array kOperators{"mhc_pre", "mhc_post_pre", "mhc_head"};
  constexpr std::array kNorms{"", "F32", "BF16"};
  constexpr std::array kPrecisions{"", "standard", "high"};
  Generator random("mhc grid");
  for (int trial = 0; trial < 12; ++trial) {
    const bool tuned = trial >= 3;
    MhcSpec spec{kOperators[trial % 3], random.between(1, 10), tuned ? 4 : random.between(1, 8)};
    spec.hidden = tuned ? 64 * random.between(7, 15) : random.between(1, 300);
    spec.type = trial / 3 % 3 == 0 ? "F16" : "BF16";
    spec.values = random.between(0, 1) == 0 ? MhcValues::kRowScaled : MhcValues::kPlain;
    spec.norm_type = kNorms[trial / 3 % 3 == 0 ? trial % 2 : random.between(0, 2)];
    spec.shifted = random.between(0, 1) == 0;
    spec.padding = random.between(0, 2) * (tuned ? 8 : 1);
    spec.in_place = random.between(0, 1) == 0;
    spec.sinkhorn_iters = 1;
    spec.grid = true;
    spec.packed = random.between(0, 1) == 0;
    spec.rounded = kPrecisions[random.between(0, 2)];
    const Case given = tools::make_mhc_case(random, spec);
    SCOPED_TRACE(trial);
    expect_outputs(given, mhc_model(given));
  }
}

// The GPU gets every shape class, and clusters of 8, 10, 14 and 16 blocks.
TEST_P(MhcGrid, ATokenIsTheSameInAnyBatchFusedOrNot) {
  const bool on_gpu = GetParam() == ISOBIT_BACKEND_GPU;
  for (const int64_t hidden : on_gpu ? std::vector{4096, 5120, 7168, 8256} : std::vector{576}) {
    const Case few = mhc_case({.op = "mhc_post_pre",
                               .tokens = 7,
                               .hidden = hidden,
                               .norm_type = hidden == 5120 ? "" : "BF16",
                               .sinkhorn_iters = 1,
                               .grid = true});
    Tensors expected = mhc_model(few);
    Case unfused = few;
    unfused.attributes["op"] = "mhc_pre";
    unfused.tensors["residual"] = expected.at("out");
    for (const int64_t batch :
         on_gpu ? std::vector{1, 19, 131, 351, 601, 1031, 4999} : std::vector{1, 19}) {
      SCOPED_TRACE(concat(hidden, " ", batch));
      const std::vector<int64_t> tokens = cycle(batch, 7);
      Tensors wanted = select_tokens(expected, tokens);
      expect_outputs({few.attributes, select_tokens(few.tensors, tokens)}, wanted);
      wanted.erase("out");
      expect_outputs({unfused.attributes, select_tokens(unfused.tensors, tokens)}, wanted);
    }
  }
}

// Enough tokens that a cluster finds the gates of whole tiles.
TEST_P(MhcGrid, SpecialValuesStayInTheirTokenInALongBatch) {
  const Case given = mhc_case({.tokens = 67,
                               .hidden = 576,
                               .values = MhcValues::kSpecial,
                               .norm_type = "BF16",
                               .sinkhorn_iters = 3,
                               .grid = true,
                               .on_one_multiprocessor = true});
  expect_outputs(given, mhc_model(given));
}

// A tile's cluster needs a block for each token, and has at most 16.
TEST_P(MhcGrid, OneLaunchTakesATileWhereItsClusterCan) {
  for (const auto& [tokens, hidden, launches] : {std::array{3, 576, 1},
                                                 {4, 576, 2},
                                                 {1, 256, 2},
                                                 {9, 1856, 1},
                                                 {1, 4096, 1},
                                                 {1, 4160, 2}}) {
    for (const bool shifted : {false, true}) {
      const Case given = mhc_case({.op = shifted ? "mhc_post_pre" : "mhc_pre",
                                   .tokens = tokens,
                                   .hidden = hidden,
                                   .norm_type = shifted ? "F32" : "",
                                   .shifted = shifted,
                                   .sinkhorn_iters = 2,
                                   .grid = true,
                                   .packed = true});
      const auto offered = variants(given.attributes.at("op"));
      if (std::ranges::count(offered, "tile-256") == 0) GTEST_SKIP() << "it is for sm_90";
      tools::BoundCase bound(context(), given);
      EXPECT_EQ(std::ssize(bound.run("tile-256")), launches) << tokens << " " << hidden;
      EXPECT_EQ(tools::first_difference(bound.frame().outputs(), mhc_model(given)), "") << hidden;
    }
  }
}

// On one multiprocessor, one of these batches is a crowded wave of the kernel that finishes.
TEST_P(MhcGrid, ACrowdedFinishMatchesTheModel) {
  for (int trial = 0; trial < 10; ++trial) {
    const Case given = mhc_case({.tokens = 1 + trial / 2,
                                 .hidden = 320,
                                 .type = trial % 2 == 0 ? "BF16" : "F16",
                                 .norm_type = "F32",
                                 .sinkhorn_iters = 2,
                                 .grid = true,
                                 .on_one_multiprocessor = true});
    expect_outputs(given, mhc_model(given));
  }
}

TEST_P(MhcGrid, AWeightThatIsNotFiniteMakesEveryMixNan) {
  Case given = mhc_case({.tokens = 2, .hidden = 64, .sinkhorn_iters = 1, .grid = true});
  given.tensors["fn"].as<float>()[300] = INFINITY;
  const Tensors expected = mhc_model(given);
  for (const double mix : values_of(expected.at("mixes"))) ASSERT_TRUE(std::isnan(mix));
  expect_outputs(given, expected);
}

TEST_P(MhcGrid, RunsInAGraphThatPacksAndRounds) {
  const Case given =
      mhc_case({.tokens = 3, .hidden = 128, .sinkhorn_iters = 1, .grid = true, .rounded = "high"});
  expect_outputs_from_graph(given, mhc_model(given));
}

// A call of more than 2^18 tokens runs in parts, which share one rounded form.
TEST(MhcGridOnCpu, ThePartsOfALongBatchFillOneRoundedForm) {
  Case given = mhc_case({.op = "mhc_head", .tokens = 5, .streams = 1, .hidden = 2, .grid = true});
  const std::vector<int64_t> tokens = cycle((1 << 18) + 3, 5);
  Tensors expected = select_tokens(mhc_model(given), tokens);
  given.tensors = select_tokens(given.tensors, tokens);
  given.attributes["rounded"] = "standard";
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  expected.merge(tools::execute(context, {{{"op", "linear_round"}, {"precision", "standard"}},
                                          {{"x", expected.at("layer_input")}}}));
  EXPECT_EQ(tools::first_difference(tools::execute(context, given), expected), "");
}

TEST(MhcGridOnCpu, BadArgumentsAreNamed) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  const Case given = mhc_case({.hidden = 64, .grid = true, .packed = true, .rounded = "standard"});
  tools::Frame frame(context, given);
  const isobit_mhc_pre_args good = tools::bind_mhc_pre_args(frame);
  const auto expect_error = [&](void (*change)(isobit_mhc_pre_args&), const char* text) {
    isobit_mhc_pre_args args = good;
    change(args);
    EXPECT_TRUE(contains(error_of([&] { mhc_pre(context, args); }), text));
  };
  expect_error([](auto& a) { a.projection = 2; }, "projection is 2");
  expect_error([](auto& a) { a.projection = 0; }, "projection is not grid");
  expect_error([](auto& a) { a.packed_fn = nullptr, a.packed_fn_ready = 0; }, "workspace_bytes");
  expect_error([](auto& a) { a.packed_fn = nullptr; }, "packed_fn_ready is set");
  expect_error([](auto& a) { a.packed_fn = static_cast<const char*>(a.packed_fn) + 4; }, "aligned");
  expect_error([](auto& a) { a.precision = 7; }, "precision is 7");
  expect_error([](auto& a) { --a.rounded_bytes; }, "rounded_bytes");
  EXPECT_TRUE(contains(error_of([] { mhc_packed_bytes(5, 4, 64); }), "rows is 5"));
  EXPECT_TRUE(
      contains(error_of([&] { mhc_pack(context, {.streams = 4, .rows = 5}); }), "rows is 5"));

  // With a packed fn, the plain one may be null. A caller from before these fields has none of
  // them.
  isobit_mhc_pre_args args = good;
  args.fn = nullptr;
  EXPECT_NO_THROW(mhc_pre(context, args));
  args = good;
  args.struct_size = offsetof(isobit_mhc_pre_args, projection);
  args.projection = 2;
  EXPECT_EQ(isobit_mhc_pre(context.get(), &args, nullptr), ISOBIT_OK);
}

}  // namespace
}  // namespace isobit::test
