// Bad arguments are named, and nothing is written.
#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "support/backends.h"

namespace isobit::test {
namespace {

// Valid calls for a [16, 128] weight, which each check then spoils.
struct Calls {
  alignas(16) std::array<uint8_t, 4096> packed{};
  std::vector<uint8_t> workspace = std::vector<uint8_t>(1 << 16);
  std::array<float, 512> input{};
  std::array<float, 64> y{};
  std::array<int32_t, 128> g_idx{};

  isobit_matmul_weight weight{
      .format = ISOBIT_MATMUL_NF4, .outputs = 16, .inputs = 128, .block_size = 64};
  isobit_gptq_weight gptq{.format = ISOBIT_GPTQ_V2,
                          .bits = 4,
                          .scale_dtype = ISOBIT_F16,
                          .rows = 128,
                          .columns = 16,
                          .group_size = 64,
                          .qweight = input.data(),
                          .qzeros = input.data(),
                          .scales = input.data()};
  isobit_matmul_pack_args pack{.codes = input.data(),
                               .absmax = input.data(),
                               .packed = packed.data(),
                               .packed_bytes = std::ssize(packed)};
  isobit_lut_matmul_args product{.packed = packed.data(),
                                 .x_dtype = ISOBIT_F32,
                                 .y_dtype = ISOBIT_F32,
                                 .rows = 2,
                                 .x = input.data(),
                                 .y = y.data(),
                                 .workspace = workspace.data(),
                                 .workspace_bytes = std::ssize(workspace)};
  isobit_matmul_combine_args combine{.y_dtype = ISOBIT_F32,
                                     .shards = 2,
                                     .rows = 2,
                                     .outputs = 16,
                                     .partials = input.data(),
                                     .y = y.data()};

  // With act-order, if asked: inputs go to the two groups in turn.
  Calls& as_gptq(bool act_order = false) {
    weight.format = ISOBIT_MATMUL_GPTQ;
    pack = {.gptq = &gptq, .packed = packed.data(), .packed_bytes = std::ssize(packed)};
    for (int k = 0; k < 128; ++k) g_idx.at(k) = k % 2;
    if (act_order) gptq.g_idx = g_idx.data();
    return *this;
  }
};

using Spoil = std::function<void(Calls&)>;
using Faults = std::vector<std::pair<std::string, Spoil>>;

void expect_errors(const std::function<void(const Context&, Calls&)>& call, const Faults& faults) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const auto& [message, spoil] : faults) {
    Calls calls;
    calls.y.fill(7);
    spoil(calls);
    EXPECT_TRUE(contains(error_of([&] { call(cpu, calls); }), message));
    if (message == "no error") continue;
    EXPECT_EQ(calls.packed, Calls{}.packed) << message;
    EXPECT_EQ(std::ranges::count(calls.y, 7), 64) << message;
  }
}

TEST(MatmulArguments, OfPacking) {
  expect_errors(
      [](const Context& on, Calls& c) { matmul_pack(on, c.weight, c.pack); },
      {
          {"no error", [](Calls&) {}},
          {"no error", [](Calls& c) { c.as_gptq(true); }},
          {"weight.format is 9", [](Calls& c) { c.weight.format = 9; }},
          {"weight.outputs is -1", [](Calls& c) { c.weight.outputs = -1; }},
          {"96, which is not a multiple of the block size (64)",
           [](Calls& c) { c.weight.inputs = 96; }},
          {"weight.block_size is 16", [](Calls& c) { c.weight.block_size = 16; }},
          {"this format's blocks are 32", [](Calls& c) { c.weight.format = ISOBIT_MATMUL_MXFP4; }},
          {"table is null", [](Calls& c) { c.weight.format = ISOBIT_MATMUL_TABLE_16; }},
          {"absmax is null", [](Calls& c) { c.pack.absmax = nullptr; }},
          {"codes is null", [](Calls& c) { c.pack.codes = nullptr; }},
          {"gptq is set", [](Calls& c) { c.pack.gptq = &c.gptq; }},
          {"the source has 128 inputs", [](Calls& c) { c.pack.first_input = 64; }},
          {"first_input is 32",
           [](Calls& c) { c.pack.first_input = 32, c.pack.source_inputs = 256; }},
          {"packed is not aligned", [](Calls& c) { c.pack.packed = &c.packed[8]; }},
          {"packed_bytes is 100", [](Calls& c) { c.pack.packed_bytes = 100; }},
          {"takes 4 bits only", [](Calls& c) { c.as_gptq().gptq.bits = 8; }},
          {"gptq has groups of 32", [](Calls& c) { c.as_gptq().gptq.group_size = 32; }},
          {"gptq has 16 columns", [](Calls& c) { c.as_gptq().pack.first_output = 1; }},
          {"a multiple of 32, or -1", [](Calls& c) { c.as_gptq().weight.block_size = 16; }},
          {"g_idx[5] is 2", [](Calls& c) { c.as_gptq(true).g_idx[5] = 2; }},
          {"groups of equal size", [](Calls& c) { c.as_gptq(true).g_idx[5] = 0; }},
          {"has act-order", [](Calls& c) { c.as_gptq(true).weight.inputs = 64; }},
      });
}

TEST(MatmulArguments, OfTheProduct) {
  expect_errors([](const Context& on, Calls& c) { lut_matmul(on, c.weight, c.product); },
                {
                    {"no error", [](Calls&) {}},
                    {"no error",
                     [](Calls& c) { c.product = {.x_dtype = ISOBIT_F16, .y_dtype = ISOBIT_F16}; }},
                    {"rows is -2", [](Calls& c) { c.product.rows = -2; }},
                    {"x_dtype is 0", [](Calls& c) { c.product.x_dtype = 0; }},
                    {"bias_dtype is 0", [](Calls& c) { c.product.bias = c.input.data(); }},
                    {"x is null", [](Calls& c) { c.product.x = nullptr; }},
                    {"packed is null", [](Calls& c) { c.product.packed = nullptr; }},
                    {"x_stride is 127", [](Calls& c) { c.product.x_stride = 127; }},
                    {"y_stride is -16", [](Calls& c) { c.product.y_stride = -16; }},
                    {"shards is 3", [](Calls& c) { c.product.shards = 3; }},
                    {"must be ISOBIT_F32 for a shard",
                     [](Calls& c) { c.product.shards = 2, c.product.y_dtype = ISOBIT_F16; }},
                    {"bias is set for a shard",
                     [](Calls& c) {
                       c.product.shards = 2, c.product.bias_dtype = ISOBIT_F32,
                       c.product.bias = c.input.data();
                     }},
                    {"expert_ids is null", [](Calls& c) { c.product.experts = 1; }},
                    {"but experts is 0", [](Calls& c) { c.product.expert_ids = c.g_idx.data(); }},
                    {"experts is 4097", [](Calls& c) { c.product.experts = 4097; }},
                    {"it must divide rows",
                     [](Calls& c) {
                       c.product.experts = 1, c.product.expert_ids = c.g_idx.data(),
                       c.product.top_k = 3;
                     }},
                    {"workspace_bytes is 64", [](Calls& c) { c.product.workspace_bytes = 64; }},
                });
}

TEST(MatmulArguments, OfCombining) {
  expect_errors([](const Context& on, Calls& c) { matmul_combine(on, c.combine); },
                {
                    {"no error", [](Calls&) {}},
                    {"shards is 0", [](Calls& c) { c.combine.shards = 0; }},
                    {"partials is null", [](Calls& c) { c.combine.partials = nullptr; }},
                    {"y_stride is 15", [](Calls& c) { c.combine.y_stride = 15; }},
                });
}

TEST(MatmulArguments, AWorkspaceServesFewerRows) {
  const isobit_matmul_weight weight = Calls{}.weight;
  for (const int64_t experts : {0, 1, 7}) {
    for (int64_t rows = 0; rows < 200; ++rows) {
      EXPECT_LE(lut_matmul_workspace_bytes(weight, {.rows = rows, .experts = experts}),
                lut_matmul_workspace_bytes(weight, {.rows = rows + 1, .experts = experts}));
    }
  }
}

TEST(MatmulArguments, OutputsMustNotOverlapUnlessTheyInterleave) {
  expect_errors(
      [](const Context& on, Calls& c) { lut_matmul(on, c.weight, c.product); },
      {
          {"y overlaps packed", [](Calls& c) { c.product.y = &c.packed[16]; }},
          {"workspace is x", [](Calls& c) { c.product.x = c.workspace.data(); }},
          {"workspace overlaps y", [](Calls& c) { c.product.y = &c.workspace[64]; }},
          {"y is bias",
           [](Calls& c) { c.product.bias = c.y.data(), c.product.bias_dtype = ISOBIT_F32; }},
          {"y is x",
           [](Calls& c) {
             c.product.experts = 1, c.product.expert_ids = c.g_idx.data();
             c.product.y = c.input.data();
           }},
          {"no error",
           [](Calls& c) {
             c.product.experts = 1, c.product.expert_ids = c.g_idx.data();
             c.product.y = &c.input[128], c.product.x_stride = c.product.y_stride = 144;
           }},
      });
}

}  // namespace
}  // namespace isobit::test
