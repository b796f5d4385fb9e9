#include <array>
#include <thread>

#include "operators/lut/adapters.h"
#include "ops/lut/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Generator;
using tools::make_lut_case;
using tools::Tensor;

class LutDequantize : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(LutDequantize);

// With the conformance run, this ties every built-in digest to the model.
TEST_P(LutDequantize, ConformanceCasesMatchTheModel) {
  for (const tools::Recipe& recipe : tools::lut_conformance_cases()) {
    const Case given = recipe.make();
    ASSERT_EQ(tools::first_difference(tools::execute(context(), given), lut_model(given)), "")
        << recipe.name;
  }
}

TEST_P(LutDequantize, RandomOptionsMatchTheModelUnderEveryVariant) {
  constexpr std::array kTables{"nf4", "fp4", "table16", "table256", "int8"};
  constexpr std::array kTypes{"f32", "f16", "bf16"};
  Generator random("lut options");
  for (int trial = 0; trial < 45; ++trial) {
    tools::LutSpec spec{kTables[trial % 5], kTypes[trial % 3], random.between(1, 9000)};
    const bool rows = spec.table == "int8";
    spec.block_size = rows ? random.between(1, 20) * 4 : int64_t{32} << random.between(0, 7);
    if (!rows && trial % 2 == 0) spec.nested_block_size = int64_t{1} << random.between(0, 8);
    spec.special_values = random.between(0, 1) == 0;
    Case given = make_lut_case(random, spec);
    int64_t begin = random.between(0, spec.count / 2);
    if (trial % 4 != 0) begin -= begin % 8;
    given.attributes["begin"] = std::to_string(begin);
    given.attributes["end"] = std::to_string(random.between(begin, spec.count));
    if (trial % 7 == 0) given.attributes["misalign"] = std::to_string(random.between(1, 15));
    SCOPED_TRACE(trial);
    expect_outputs(given, lut_model(given));
  }
}

TEST_P(LutDequantize, Fp4CodeEightIsNegativeZero) {
  for (const char* dtype : {"F16", "BF16"}) {
    const Case given{{{"op", "lut_dequantize"},
                      {"table", "fp4"},
                      {"dtype", dtype},
                      {"count", "8"},
                      {"block_size", "64"}},
                     {{"codes", Tensor::of<uint8_t>("U8", {4}, {0x80, 0x08, 0x88, 0x00})},
                      {"absmax", Tensor::of<float>("F32", {1}, {2.F})}}};
    const uint16_t s = 0x8000;
    expect_outputs(given, {{"out", Tensor::of<uint16_t>(dtype, {8}, {s, 0, 0, s, s, s, 0, 0})}});
  }
}

TEST_P(LutDequantize, RunsInAGraphOnItsOwnStream) {
  Generator random("graph");
  const Case given = make_lut_case(random, {.count = 70001, .nested_block_size = 256});
  expect_outputs_from_graph(given, lut_model(given));
}

TEST_P(LutDequantize, OneContextServesSeveralThreads) {
  Generator random("threads");
  const Case given = make_lut_case(random, {.count = 200'003});
  const tools::Tensors expected = lut_model(given);
  std::vector<tools::BoundCase> calls;
  calls.reserve(4);
  for (int i = 0; i < 4; ++i) calls.emplace_back(context(), given);
  {
    std::vector<std::jthread> threads;
    threads.reserve(calls.size());
    for (const tools::BoundCase& call : calls) {
      threads.emplace_back([&] {
        for (int repeat = 0; repeat < 3; ++repeat) call.invoke()(context(), nullptr);
      });
    }
  }
  for (tools::BoundCase& call : calls) {
    EXPECT_EQ(tools::first_difference(call.frame().outputs(), expected), "");
  }
}

class LutDequantizeOnGpu : public BackendTest {};
ISOBIT_TEST_ON(LutDequantizeOnGpu, ISOBIT_BACKEND_GPU);

// The tensor repeats with a period that is no power of two, so an index that wraps shows.
TEST_P(LutDequantizeOnGpu, MoreThanTwoToThe32Elements) {
  constexpr int64_t kPeriod = int64_t{64} * 300'007;
  constexpr int64_t kRepeats = 224;
  static_assert(kPeriod * kRepeats > int64_t{1} << 32);
  Generator random("huge");
  const Case period = make_lut_case(random, {.count = kPeriod});
  const std::vector<uint8_t> expected = lut_model(period).at("out").bytes;
  const auto repeated = [&](const Tensor& tensor) {
    const int64_t bytes = std::ssize(tensor.bytes);
    const auto memory = machine().allocate(bytes * kRepeats);
    for (int64_t r = 0; r < kRepeats; ++r) {
      machine().copy(memory.get() + r * bytes, tensor.bytes.data(), bytes);
    }
    return memory;
  };
  const auto codes = repeated(period.tensor("codes"));
  const auto absmax = repeated(period.tensor("absmax"));
  const auto out = machine().allocate(2 * kPeriod * kRepeats);

  for (const char* variant : {"", "generic"}) {
    machine().fill(out.get(), 0xff, 2 * kPeriod * kRepeats);
    lut_dequantize(tools::with_variant(context(), "lut_dequantize", variant),
                   {.format = ISOBIT_LUT_NF4,
                    .dtype = ISOBIT_BF16,
                    .codes = codes.get(),
                    .block_size = 64,
                    .absmax = reinterpret_cast<const float*>(absmax.get()),
                    .count = kPeriod * kRepeats,
                    .out = out.get()},
                   machine().stream());
    std::vector<uint8_t> got(expected.size());
    for (int64_t r = 0; r < kRepeats; ++r) {
      machine().copy(got.data(), out.get() + 2 * kPeriod * r, 2 * kPeriod);
      ASSERT_TRUE(got == expected) << "repeat " << r << " of variant '" << variant << "'";
    }
  }
}

// Kernels overlap at their ends on some GPUs. Here each call's output is the next one's codes.
TEST_P(LutDequantizeOnGpu, ACallSeesWhatTheCallBeforeItWrote) {
  constexpr int64_t kCount = 1 << 22;
  Generator random("chain");
  const Case given = make_lut_case(random, {.count = kCount});
  const auto run_chain = [&](const Context& on) {
    tools::Frame frame(on, given);
    const void* codes = frame.input("codes");
    const auto* absmax = frame.input<float>("absmax");
    auto* even = frame.output<uint16_t>("even", "BF16", {kCount});
    auto* odd = frame.output<uint16_t>("odd", "BF16", {kCount});
    frame.machine()
        .record([&](isobit_stream stream) {
          for (int step = 0; step < 24; ++step) {
            uint16_t* out = step % 2 == 0 ? even : odd;
            lut_dequantize(on,
                           {.format = ISOBIT_LUT_NF4,
                            .dtype = ISOBIT_BF16,
                            .codes = codes,
                            .block_size = 64,
                            .absmax = absmax,
                            .count = kCount,
                            .out = out},
                           stream);
            codes = out + kCount * 3 / 4;  // The part that is written last.
          }
        })
        ->replay();
    return frame.outputs();
  };
  EXPECT_EQ(tools::first_difference(run_chain(context()),
                                    run_chain(Context({.backend = ISOBIT_BACKEND_CPU}))),
            "");
}

}  // namespace
}  // namespace isobit::test
