#include <algorithm>
#include <array>
#include <thread>

#include "operators/gptq/adapters.h"
#include "ops/gptq/model.h"
#include "support/backends.h"
#include "support/cpu_targets.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Generator;
using tools::GptqSpec;
using tools::make_gptq_case;
using tools::Tensor;

constexpr int kTrials = 96;

// Two trials in three are aligned as the fast kernels need.
Case random_case(Generator& random, int trial) {
  const auto pick = [&](const auto& list) { return list[random.between(0, std::ssize(list) - 1)]; };
  const int64_t unit = trial % 3 == 0 ? 1 : 8;
  GptqSpec spec;
  spec.format = std::array{"v1", "v1-gptqmodel", "v2", "awq"}[trial % 4];
  spec.layout = trial % 8 < 4 ? "kn" : "nk";
  if (spec.format != "awq") {
    spec.bits = std::array{2, 3, 4, 8}[trial / 8 % 4];
    spec.index = pick(std::array{GptqSpec::kNone, GptqSpec::kSequential, GptqSpec::kActOrder});
  }
  spec.rows = random.between(1, 200 / unit) * unit;
  spec.columns = random.between(1, 160 / unit) * unit;
  spec.group_size = pick(std::array{-1, 1, 8, 12, 24, 32, 128, 1000});
  spec.dtype = pick(std::array{"f32", "f16", "bf16"});
  spec.scale_type = pick(std::array{"F32", "F16", "BF16"});
  spec.special_values = random.between(0, 1) == 0;
  Case made = make_gptq_case(random, spec);
  for (const auto& [axis, total] : {std::pair{"row", spec.rows}, {"column", spec.columns}}) {
    const int64_t begin = random.between(0, total / unit / 3);
    const int64_t end = random.between(total / unit * 2 / 3, total / unit);
    made.attributes[std::string(axis) + "_begin"] = std::to_string(begin * unit);
    made.attributes[std::string(axis) + "_end"] = std::to_string(end * unit);
  }
  made.attributes["plan"] = std::to_string(random.between(0, 1));
  if (trial % 11 == 0) made.attributes["misalign"] = std::to_string(random.between(1, 15));
  return made;
}

class GptqDequantize : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(GptqDequantize);

// With the conformance run, this ties every built-in digest to the model.
TEST_P(GptqDequantize, ConformanceCasesMatchTheModel) {
  for (const tools::Recipe& recipe : tools::gptq_conformance_cases()) {
    const Case given = recipe.make();
    ASSERT_EQ(tools::first_difference(tools::execute(context(), given), gptq_model(given)), "")
        << recipe.name;
  }
}

TEST_P(GptqDequantize, RandomBlocksMatchTheModelUnderEveryVariant) {
  Generator random("gptq options");
  for (int trial = 0; trial < kTrials; ++trial) {
    const Case given = random_case(random, trial);
    SCOPED_TRACE(trial);
    expect_outputs(given, gptq_model(given));
  }
}

TEST_P(GptqDequantize, TheZeroPointConventionsDifferWhereAFieldWraps) {
  const auto expect_zeros = [&](const char* format, const std::vector<float>& zeros) {
    const Case given{
        {{"op", "gptq_dequantize"},
         {"format", format},
         {"bits", "4"},
         {"group_size", "-1"},
         {"dtype", "f32"}},
        {{"qweight", Tensor::make("I32", {format[0] == 'a' ? 8 : 1, format[0] == 'a' ? 1 : 8})},
         {"qzeros", Tensor::of<uint32_t>("I32", {1, 1}, {0xf70ef3f1})},
         {"scales", Tensor::of("F32", {1, 8}, std::vector<float>(8, -1.F))}}};
    std::vector<float> rows;
    for (int k = 0; k < 8; ++k) rows.insert(rows.end(), zeros.begin(), zeros.end());
    expect_outputs(given, {{"out", Tensor::of("F32", {8, 8}, rows)}});
  };
  expect_zeros("v2", {1, 15, 3, 15, 14, -0.F, 7, 15});
  expect_zeros("v1", {2, -0.F, 4, -0.F, 15, 1, 8, -0.F});
  expect_zeros("v1-gptqmodel", {2, -0.F, 5, -0.F, -0.F, 2, 8, -0.F});
  expect_zeros("awq", {1, 14, 15, -0.F, 3, 7, 15, 15});
}

TEST_P(GptqDequantize, RunsInAGraphWithOrWithoutAPlan) {
  Generator random("graph");
  for (const char* layout : {"kn", "nk"}) {
    Case given = make_gptq_case(
        random, {.rows = 264, .columns = 136, .index = GptqSpec::kActOrder, .layout = layout});
    const tools::Tensors expected = gptq_model(given);
    expect_outputs_from_graph(given, expected);
    given.attributes["plan"] = "0";
    expect_outputs_from_graph(given, expected);
  }
}

TEST_P(GptqDequantize, OnePlanServesSeveralThreads) {
  Generator random("threads");
  const Case given = make_gptq_case(
      random, {.rows = 392, .columns = 264, .index = GptqSpec::kActOrder, .layout = "nk"});
  tools::Frame frame(context(), given);
  const isobit_gptq_weight weight = tools::bind_gptq_weight(frame);
  const int64_t bytes = gptq_plan_bytes(weight);
  const GptqPlan plan(context(), weight, frame.storage("plan", bytes), bytes);
  // Each writes a shard of 88 columns.
  auto* out = frame.output<uint16_t>("out", "F16", {264, 392});
  {
    std::vector<std::jthread> threads;
    for (int64_t first = 0; first < 264; first += 88) {
      threads.emplace_back([&, first] {
        gptq_dequantize(context(), weight,
                        {.plan = plan.get(),
                         .layout = ISOBIT_GPTQ_NK,
                         .dtype = ISOBIT_F16,
                         .row_count = 392,
                         .first_column = first,
                         .column_count = 88,
                         .out = out + first * 392});
      });
    }
  }
  EXPECT_EQ(tools::first_difference(frame.outputs(), gptq_model(given)), "");
}

TEST(GptqOnCpu, EveryTargetMatchesTheModel) {
  const auto difference = [](const Case& given) {
    return difference_on_cpu_targets(given, gptq_model(given));
  };
  for (const tools::Recipe& recipe : tools::gptq_conformance_cases()) {
    ASSERT_EQ(difference(recipe.make()), "") << recipe.name;
  }
  Generator random("portable");
  for (int trial = 0; trial < kTrials; ++trial) {
    ASSERT_EQ(difference(random_case(random, trial)), "") << trial;
  }
}

TEST(GptqOnCpu, ManyPatchesMatchTheModelOnAnyNumberOfThreads) {
  Generator random("patches");
  for (const GptqSpec& spec : {GptqSpec{"v1", 3, 70, 4133, 24, GptqSpec::kNone, "kn"},
                               GptqSpec{"v2", 4, 523, 397, 32, GptqSpec::kActOrder, "nk"},
                               GptqSpec{"awq", 4, 300, 531, 128, GptqSpec::kNone, "nk", "f32"}}) {
    Case given = make_gptq_case(random, spec);
    given.attributes["column_begin"] = "3";
    const tools::Tensors expected = gptq_model(given);
    for (const int threads : {1, 2, 64}) {
      const Context context({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = threads});
      EXPECT_EQ(tools::first_difference(tools::execute(context, given), expected), "");
    }
  }
}

// Prefetching starts at a few million elements. Under AddressSanitizer the simulator checks its
// addresses, with the weight's last rows and columns as the block's.
TEST(GptqPrefetch, StaysInsideTheWeight) {
  Generator random("prefetch");
  const Context simulator({.backend = ISOBIT_BACKEND_SIM32});
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const auto& [spec, variant] :
       {std::pair{GptqSpec{"v1", 3, 1632, 1672, 32, GptqSpec::kActOrder, "nk", "f32"},
                  "nk-indexed-128x64"},
        {GptqSpec{"awq", 4, 1608, 1672, 32, GptqSpec::kNone, "kn", "f32"}, "kn-32x256"}}) {
    if (std::ranges::count(tools::compiled_variants(simulator, "gptq_dequantize"), variant) == 0) {
      GTEST_SKIP() << variant << " is not in this build";
    }
    Case given = make_gptq_case(random, spec);
    given.attributes["row_begin"] = given.attributes["column_begin"] = "40";
    EXPECT_EQ(tools::first_difference(tools::execute(simulator, given, variant),
                                      tools::execute(cpu, given)),
              "");
  }
}

class GptqDequantizeOnGpu : public BackendTest {};
ISOBIT_TEST_ON(GptqDequantizeOnGpu, ISOBIT_BACKEND_GPU);

// Offsets into the output pass 2^32 elements. Its last lines must equal that block made alone.
TEST_P(GptqDequantizeOnGpu, MoreThanTwoToThe32Elements) {
  constexpr int64_t kSide = 65536 + 128;
  constexpr int64_t kLines = 24;
  Generator random("huge");
  // The tensors repeat with a period that is no power of two, so an index that wraps shows.
  const Tensor noise = random.normal("F16", {8'000'009}, -4);
  const auto filled = [&](int64_t bytes) {
    const auto memory = machine().allocate(bytes);
    for (int64_t at = 0; at < bytes; at += std::ssize(noise.bytes)) {
      machine().copy(memory.get() + at, noise.bytes.data(),
                     std::min(bytes - at, std::ssize(noise.bytes)));
    }
    return memory;
  };
  const auto input = filled(kSide * kSide / 2);
  const auto whole = machine().allocate(2 * kSide * kSide);
  const auto part = machine().allocate(2 * kLines * kSide);
  const isobit_gptq_weight weight{.format = ISOBIT_GPTQ_V1,
                                  .bits = 4,
                                  .scale_dtype = ISOBIT_F16,
                                  .rows = kSide,
                                  .columns = kSide,
                                  .group_size = 128,
                                  .qweight = input.get(),
                                  .qzeros = input.get(),
                                  .scales = input.get()};
  const auto last_lines = [&](const uint8_t* end) {
    std::vector<uint8_t> bytes(2 * kLines * kSide);
    machine().copy(bytes.data(), end - bytes.size(), std::ssize(bytes));
    return bytes;
  };
  for (const isobit_gptq_layout layout : {ISOBIT_GPTQ_KN, ISOBIT_GPTQ_NK}) {
    const isobit_gptq_dequantize_args all{.layout = layout,
                                          .dtype = ISOBIT_F16,
                                          .row_count = kSide,
                                          .column_count = kSide,
                                          .out = whole.get()};
    isobit_gptq_dequantize_args end = all;
    (layout == ISOBIT_GPTQ_KN ? end.first_row : end.first_column) = kSide - kLines;
    (layout == ISOBIT_GPTQ_KN ? end.row_count : end.column_count) = kLines;
    end.out = part.get();
    gptq_dequantize(tools::with_variant(context(), "gptq_dequantize", "generic"), weight, end);
    const std::vector<uint8_t> expected = last_lines(part.get() + 2 * kLines * kSide);
    for (const std::string& variant : variants("gptq_dequantize")) {
      machine().fill(whole.get(), 0xff, 2 * kSide * kSide);
      gptq_dequantize(tools::with_variant(context(), "gptq_dequantize", variant), weight, all);
      ASSERT_TRUE(last_lines(whole.get() + 2 * kSide * kSide) == expected) << variant;
    }
  }
}

}  // namespace
}  // namespace isobit::test
