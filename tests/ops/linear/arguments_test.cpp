// Bad arguments are named, and nothing is written.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "operators/linear/adapters.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

// Valid calls for a dense [16, 128] weight, which each check then spoils.
struct Calls {
  alignas(16) std::array<uint8_t, 40960> packed{};
  alignas(16) std::array<uint8_t, 4096> rounded{};
  std::array<uint8_t, 8192> workspace{};
  std::array<float, 2048> input{};
  alignas(8) std::array<float, 2048> y{};
  std::array<int32_t, 128> ids{};

  isobit_linear_weight weight{.format = ISOBIT_LINEAR_DENSE, .outputs = 16, .inputs = 128};
  isobit_linear_shards shards{.count = 2, .rows = 2, .chunks = 1, .steps = input.data()};
  isobit_linear_pack_args pack{.values = input.data(),
                               .values_dtype = ISOBIT_F32,
                               .packed = packed.data(),
                               .packed_bytes = std::ssize(packed)};
  isobit_linear_expand_args expand{.packed = packed.data(), .dtype = ISOBIT_F32, .out = y.data()};
  isobit_linear_round_args round{.x_dtype = ISOBIT_F32,
                                 .rows = 2,
                                 .inputs = 128,
                                 .x = input.data(),
                                 .rounded = rounded.data(),
                                 .rounded_bytes = std::ssize(rounded)};
  isobit_linear_args product{.packed = packed.data(),
                             .x_dtype = ISOBIT_F32,
                             .y_dtype = ISOBIT_F32,
                             .rows = 2,
                             .x = input.data(),
                             .y = y.data(),
                             .workspace = workspace.data(),
                             .workspace_bytes = std::ssize(workspace)};
  isobit_linear_finish_args finish{.packed = packed.data(),
                                   .y_dtype = ISOBIT_F32,
                                   .rows = 2,
                                   .totals = ids.data(),
                                   .shards = shards,
                                   .y = y.data()};

  // With act-order, if asked: inputs go to the two groups in turn.
  Calls& as_int4(bool act_order = false) {
    weight.format = ISOBIT_LINEAR_INT4;
    weight.block_size = 64;
    weight.reordered = act_order ? 1 : 0;
    pack.scale_dtype = ISOBIT_F32;
    pack.block_scales = input.data();
    for (int k = 0; k < 128; ++k) ids.at(k) = k % 2;
    if (act_order) pack.g_idx = ids.data();
    return *this;
  }

  Calls& as_ggml(isobit_linear_format format, int64_t inputs) {
    weight = {.format = format, .outputs = 16, .inputs = inputs};
    pack.codes = std::exchange(pack.values, nullptr);
    return *this;
  }

  Calls& from_rounded() {
    product.x = nullptr;
    product.rounded = rounded.data();
    return *this;
  }
};

struct Fault {
  std::string message;
  void (*spoil)(Calls&);
};

void expect_errors(void (*call)(const Context&, Calls&), const std::vector<Fault>& faults) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const Fault& fault : faults) {
    Calls calls;
    calls.y.fill(7);
    calls.packed.fill(1);
    calls.rounded.fill(1);
    fault.spoil(calls);
    const Calls before = calls;
    EXPECT_TRUE(contains(error_of([&] { call(cpu, calls); }), fault.message));
    if (fault.message == "no error") continue;
    EXPECT_TRUE(calls.packed == before.packed && calls.rounded == before.rounded &&
                calls.y == before.y)
        << fault.message;
  }
}

TEST(LinearArguments, OfPacking) {
  expect_errors(
      [](const Context& on, Calls& c) { linear_pack(on, c.weight, c.pack); },
      {
          {"no error", [](Calls&) {}},
          {"no error", [](Calls& c) { c.as_int4(true); }},
          {"no error", [](Calls& c) { c.weight.outputs = 0; }},
          {"no error", [](Calls& c) { c.weight.inputs = 0; }},
          {"weight.format is 9", [](Calls& c) { c.weight.format = 9; }},
          {"weight.precision is 2", [](Calls& c) { c.weight.precision = 2; }},
          {"weight.outputs is -1", [](Calls& c) { c.weight.outputs = -1; }},
          {"weight.inputs is 1048577", [](Calls& c) { c.weight.inputs = (1 << 20) + 1; }},
          {"weight.experts is 4097", [](Calls& c) { c.weight.experts = 4097; }},
          {"a dense weight has no blocks", [](Calls& c) { c.weight.block_size = 64; }},
          {"give -1 for a whole row", [](Calls& c) { c.as_int4().weight.block_size = 0; }},
          {"no error", [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q4_0, 96); }},
          {"no error", [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q5_0, 96); }},
          {"no error", [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q6_K, 256); }},
          {"this format's blocks are 256",
           [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q4_K, 256).weight.block_size = 32; }},
          {"576, which is not a multiple of the block size (256)",
           [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q4_K, 576); }},
          {"first_input is 128",
           [](Calls& c) {
             c.as_ggml(ISOBIT_LINEAR_GGML_Q5_K, 256).pack.first_input = 128;
             c.pack.source_inputs = 512;
           }},
          {"codes is null",
           [](Calls& c) { c.as_ggml(ISOBIT_LINEAR_GGML_Q8_0, 32).pack.codes = nullptr; }},
          {"this format has no act-order", [](Calls& c) { c.weight.reordered = 1; }},
          {"experts cannot have act-order", [](Calls& c) { c.as_int4(true).weight.experts = 2; }},
          {"expert is 1", [](Calls& c) { c.pack.expert = 1; }},
          {"values is null", [](Calls& c) { c.pack.values = nullptr; }},
          {"values_dtype", [](Calls& c) { c.pack.values_dtype = ISOBIT_I32; }},
          {"values is not aligned", [](Calls& c) { c.pack.values = &c.rounded[2]; }},
          {"codes is set, but", [](Calls& c) { c.pack.codes = c.input.data(); }},
          {"block_scales is set, but", [](Calls& c) { c.pack.block_scales = c.input.data(); }},
          {"block_scales is null", [](Calls& c) { c.as_int4().pack.block_scales = nullptr; }},
          {"zero_points is null",
           [](Calls& c) { c.as_int4().weight.format = ISOBIT_LINEAR_INT4_ASYMMETRIC; }},
          {"weight.reordered is 0", [](Calls& c) { c.as_int4(true).weight.reordered = 0; }},
          {"g_idx[5] is 2", [](Calls& c) { c.as_int4(true).ids[5] = 2; }},
          {"groups of equal size", [](Calls& c) { c.as_int4(true).ids[5] = 0; }},
          {"shard by outputs",
           [](Calls& c) {
             c.as_int4(true).weight.inputs = 64;
             c.pack.source_inputs = 128;
           }},
          {"the source has 128 inputs", [](Calls& c) { c.pack.first_input = 128; }},
          {"not a multiple of the block size",
           [](Calls& c) {
             c.as_int4().pack.first_input = 32;
             c.pack.source_inputs = 256;
           }},
          {"give one of them",
           [](Calls& c) {
             c.pack.own_steps = c.y.data();
             c.pack.steps = c.input.data();
           }},
          {"packed_bytes is 100", [](Calls& c) { c.pack.packed_bytes = 100; }},
          {"16", [](Calls& c) { c.pack.packed = &c.packed[8]; }},
          {"packed is values", [](Calls& c) { c.pack.values = c.packed.data(); }},
      });
}

TEST(LinearArguments, OfExpanding) {
  expect_errors([](const Context& on, Calls& c) { linear_expand(on, c.weight, c.expand); },
                {
                    {"no error", [](Calls&) {}},
                    {"packed is null", [](Calls& c) { c.expand.packed = nullptr; }},
                    {"dtype", [](Calls& c) { c.expand.dtype = ISOBIT_I32; }},
                    {"out is null", [](Calls& c) { c.expand.out = nullptr; }},
                });
}

TEST(LinearArguments, OfRounding) {
  expect_errors(
      [](const Context& on, Calls& c) { linear_round(on, c.round); },
      {
          {"no error", [](Calls&) {}},
          {"no error", [](Calls& c) { c.round = {.x_dtype = ISOBIT_F32, .rows = 2}; }},
          {"rows is -1", [](Calls& c) { c.round.rows = -1; }},
          {"x_stride is 100", [](Calls& c) { c.round.x_stride = 100; }},
          {"rounded_bytes is 4096", [](Calls& c) { c.round.precision = ISOBIT_PRECISION_HIGH; }},
          {"both set", [](Calls& c) { c.round.own_steps = c.y.data(); }},
          {"both null", [](Calls& c) { c.round.rounded = nullptr; }},
          {"shards.rows is 3", [](Calls& c) { (c.round.shards = c.shards).rows = 3; }},
          {"shards.chunks is 0", [](Calls& c) { (c.round.shards = c.shards).chunks = 0; }},
          {"shards.count is 0", [](Calls& c) { (c.round.shards = c.shards).count = 0; }},
          {"shards.steps is null", [](Calls& c) { (c.round.shards = c.shards).steps = nullptr; }},
      });
}

TEST(LinearArguments, OfTheProduct) {
  expect_errors(
      [](const Context& on, Calls& c) { linear_product(on, c.weight, c.product); },
      {
          {"no error", [](Calls&) {}},
          {"no error", [](Calls& c) { c.from_rounded().product.workspace = nullptr; }},
          {"no error", [](Calls& c) { c.product.rows = 0; }},
          {"rows is 16777217", [](Calls& c) { c.product.rows = (1 << 24) + 1; }},
          {"x is null", [](Calls& c) { c.product.x = nullptr; }},
          {"x is not aligned", [](Calls& c) { c.product.x = &c.rounded[2]; }},
          {"y_stride is 15", [](Calls& c) { c.product.y_stride = 15; }},
          {"y is x", [](Calls& c) { c.product.x = c.y.data(); }},
          {"bias_dtype", [](Calls& c) { c.product.bias = c.input.data(); }},
          {"ISOBIT_I32 for totals", [](Calls& c) { c.product.y_dtype = ISOBIT_I64; }},
          {"bias is set for totals",
           [](Calls& c) {
             c.product.y_dtype = ISOBIT_I32;
             c.product.bias_dtype = ISOBIT_F32;
             c.product.bias = c.input.data();
           }},
          {"workspace_bytes is 8", [](Calls& c) { c.product.workspace_bytes = 8; }},
          {"top_k is 2, but weight.experts is 0", [](Calls& c) { c.product.top_k = 2; }},
          {"expert_ids is null", [](Calls& c) { c.weight.experts = 2; }},
          {"expert_ids is set, but", [](Calls& c) { c.product.expert_ids = c.ids.data(); }},
          {"rounded is set, so x", [](Calls& c) { c.product.rounded = c.rounded.data(); }},
          {"act-order needs x", [](Calls& c) { c.as_int4(true).from_rounded(); }},
      });
}

TEST(LinearArguments, OfFinishing) {
  expect_errors([](const Context& on, Calls& c) { linear_finish(on, c.weight, c.finish); },
                {
                    {"no error", [](Calls&) {}},
                    {"shards.count is 0", [](Calls& c) { c.finish.shards = {}; }},
                    {"totals is null", [](Calls& c) { c.finish.totals = nullptr; }},
                    {"totals is not aligned", [](Calls& c) { c.finish.totals = &c.rounded[2]; }},
                    {"y_dtype", [](Calls& c) { c.finish.y_dtype = ISOBIT_I32; }},
                });
}

TEST(LinearArguments, OfACaseFile) {
  const auto error_with = [](const std::string& name, const std::string& value) {
    tools::Generator generator("case");
    tools::Case given = make_linear_case(generator, {.format = "fp8", .outputs = 4, .inputs = 256});
    if (given.tensors.erase(name) == 0) given.attributes[name] = value;
    return error_of([&] { execute(Context({.backend = ISOBIT_BACKEND_CPU}), given); });
  };
  EXPECT_EQ(error_with("precision", "standard"), "no error");
  EXPECT_TRUE(contains(error_with("precision", "best"), "not standard or high"));
  EXPECT_TRUE(contains(error_with("scale_rows", "0"), "'scale_rows' is 0"));
  EXPECT_TRUE(contains(error_with("scale_columns", "128"), "'weight_scale' is F16 [4, 4]"));
  EXPECT_TRUE(contains(error_with("shards", "3"), "K has 2 runs"));
  EXPECT_TRUE(contains(error_with("shard", "1"), "'shard' is 1"));
  EXPECT_TRUE(contains(error_with("weight", ""), "'weight' is missing"));
  EXPECT_TRUE(contains(error_with("weight_scale", ""), "'weight_scale' is missing"));
}

class LinearBound : public BackendTest {};
ISOBIT_TEST_ON(LinearBound, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_SIM64);

// No call writes such operands: 128 products of 512 and 256 make 2^24.
TEST_P(LinearBound, TheSimulatorFailsAFloatStepThatReachesIt) {
  const auto fill = [](auto& bytes, int integer) {
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? integer % 256 : integer / 256;
  };
  for (const std::string& variant : variants("linear")) {
    if (variant.starts_with("coded")) continue;
    const Context forced = tools::with_variant(context(), "linear", variant);
    const bool in_floats = variant != "generic" && !variant.starts_with("limbs");
    for (const int integer : {255, 256}) {
      Calls c;
      fill(c.packed, 512);
      fill(c.rounded, integer);
      const std::string error =
          error_of([&] { linear_product(forced, c.weight, c.from_rounded().product); });
      EXPECT_TRUE(contains(error, in_floats && integer == 256 ? "past the bound" : "no error"))
          << variant;
    }
  }
}

}  // namespace
}  // namespace isobit::test
