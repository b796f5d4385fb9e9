// The conformance cases of the linear family. A name's inputs never change. Each case runs under
// every variant, and so by both routes.
#include "base/error.h"
#include "operators/linear/adapters.h"

namespace isobit::tools {
namespace {

// f32 outputs hide no difference.
Recipe product(MatmulSpec spec) {
  if (spec.y_type.empty()) spec.y_type = "F32";
  return linear_recipe("linear", spec);
}

Recipe on_bound(const std::string& format, int64_t inputs) {
  const MatmulSpec spec{.format = format,
                        .rows = 8,
                        .outputs = 32,
                        .inputs = inputs,
                        .block_size = -1,
                        .x_type = "F32"};
  return {concat("linear/on-bound-", format, "-k", inputs),
          [=](Generator& generator) { return make_case_on_bound(generator, spec); }};
}

Recipe flagged(const Recipe& base, const std::string& attribute) {
  return extended(base, "-" + attribute, {{attribute, "1"}});
}

Recipe on_few(const Recipe& base, int multiprocessors) {
  return extended(base, concat("-on", multiprocessors),
                  {{"multiprocessors", concat(multiprocessors)}});
}

Recipe shard_of(const Recipe& whole, int shard, int shards) {
  return extended(in_shards(whole, shards), concat("-", shard), {{"shard", concat(shard)}});
}

Recipe slice_of(const Recipe& whole, int begin, int end) {
  return extended(whole, concat("-outputs", begin, "to", end),
                  {{"output_begin", concat(begin)}, {"output_end", concat(end)}});
}

// Other shards' steps, which may be anything. Most are larger than this one's.
Recipe with_steps(const Recipe& base) {
  return {base.name + "-steps", [=](Generator& generator) {
            Case made = base.build(generator);
            Tensor& steps = made.tensors["steps"] =
                generator.normal("F32", {3, made.tensor("x").shape[0], 4}, -7);
            for (uint32_t& bits : steps.as<uint32_t>()) bits &= 0x7fffffff;
            generator.add_special_values(steps, 24);
            return made;
          }};
}

}  // namespace

std::vector<MatmulSpec> other_linear_weights() {
  return {
      {.format = "bf16", .outputs = 67, .inputs = 264},
      {.format = "f16", .outputs = 22, .inputs = 77},
      {.format = "f32", .outputs = 15, .inputs = 385},
      {.format = "fp8",
       .outputs = 40,
       .inputs = 300,
       .block_size = 128,
       .scale_type = "F32",
       .block_rows = 16},
      {.format = "fp8", .outputs = 9, .inputs = 136, .block_size = -1, .block_rows = 9},
      {.format = "fp8", .outputs = 10, .inputs = 130, .block_size = 48, .block_rows = 3},
      {.format = "int8", .outputs = 21, .inputs = 141, .block_size = -1, .scale_type = "BF16"},
      {.format = "int8", .outputs = 12, .inputs = 200, .block_size = 32},
      {.format = "int4", .outputs = 14, .inputs = 275, .block_size = 128},
      {.format = "int4", .outputs = 11, .inputs = 170, .block_size = 32, .act_order = true},
      {.format = "int4-asymmetric", .outputs = 19, .inputs = 202, .block_size = 64},
      {.format = "int4-asymmetric",
       .outputs = 9,
       .inputs = 144,
       .block_size = 16,
       .act_order = true},
  };
}

std::vector<MatmulSpec> ggml_linear_weights() {
  return {
      {.format = "q4_1", .outputs = 9, .inputs = 160, .block_size = 32},
      {.format = "q5_0", .outputs = 19, .inputs = 192, .block_size = 32},
      {.format = "q5_1", .outputs = 10, .inputs = 96, .block_size = 32},
      {.format = "q8_0", .outputs = 11, .inputs = 224, .block_size = 32},
      {.format = "q4_k", .outputs = 17, .inputs = 512, .block_size = 256},
      {.format = "q5_k", .outputs = 9, .inputs = 256, .block_size = 256},
      {.format = "q6_k", .outputs = 13, .inputs = 512, .block_size = 256},
  };
}

std::vector<Recipe> linear_conformance_cases() {
  // A product sees only the coding and the block size, and linear_pack has every format.
  return {
      product({.format = "bf16", .outputs = 1, .inputs = 1}),
      product({.format = "bf16", .rows = 3, .outputs = 7, .inputs = 0, .bias_type = "BF16"}),
      product({.format = "f32",
               .rows = 14,
               .outputs = 21,
               .inputs = 300,
               .x_type = "F32",
               .special_values = true}),
      product({.format = "f16",
               .rows = 9,
               .outputs = 70,
               .inputs = 136,
               .x_type = "F16",
               .y_type = "F16",
               .bias_type = "F16",
               .special_values = true}),
      product({.format = "nf4",
               .rows = 7,
               .outputs = 21,
               .inputs = 576,
               .y_type = "BF16",
               .bias_type = "F32",
               .padding = 1,
               .special_values = true}),
      product({.format = "mxfp4", .rows = 3, .outputs = 23, .inputs = 352, .block_size = 32}),
      product({.format = "v1",
               .rows = 9,
               .outputs = 24,
               .inputs = 640,
               .block_size = 128,
               .special_values = true}),
      product({.format = "awq", .rows = 2, .outputs = 72, .inputs = 160, .block_size = 32}),
      product({.format = "v2", .rows = 3, .outputs = 20, .inputs = 320, .act_order = true}),
      product({.format = "fp8",
               .rows = 7,
               .outputs = 40,
               .inputs = 300,
               .block_size = 128,
               .special_values = true,
               .block_rows = 4}),
      product({.format = "int8", .rows = 17, .outputs = 21, .inputs = 141, .block_size = 32}),
      misaligned(product({.format = "bf16",
                          .rows = 5,
                          .outputs = 11,
                          .inputs = 192,
                          .y_type = "BF16",
                          .bias_type = "BF16",
                          .padding = 3}),
                 2),

      product({.format = "q4_k", .rows = 7, .outputs = 19, .inputs = 512, .special_values = true}),
      product({.format = "q5_0", .outputs = 70, .inputs = 192, .x_type = "F32"}),
      product(
          {.format = "q6_k", .rows = 4, .outputs = 11, .inputs = 256, .experts = 3, .top_k = 2}),
      at_high_precision(product({.format = "q5_k", .rows = 2, .outputs = 9, .inputs = 256})),
      {"linear/on-bound-offsets",
       [](Generator& generator) { return make_offsets_on_bound(generator, 32); }},

      on_bound("f32", 128),
      on_bound("f32", 384),
      on_bound("int8", 128),
      on_bound("int4", 128),
      at_high_precision(on_bound("f32", 128)),
      at_high_precision(product({.format = "f32",
                                 .rows = 18,
                                 .outputs = 14,
                                 .inputs = 260,
                                 .x_type = "F32",
                                 .bias_type = "F32",
                                 .special_values = true})),
      at_high_precision(product({.format = "nf4", .rows = 2, .outputs = 17, .inputs = 320})),

      // Both waves of a block, whole and halved items, and rings that go round.
      on_few(
          product({.format = "bf16", .rows = 3, .outputs = 650, .inputs = 130, .y_type = "BF16"}),
          2),
      on_few(product({.format = "bf16", .rows = 131, .outputs = 10, .inputs = 128}), 3),
      on_few(
          product({.format = "nf4", .rows = 140, .outputs = 66, .inputs = 128, .y_type = "BF16"}),
          1),
      on_few(product({.format = "v1", .rows = 2, .outputs = 328, .inputs = 256, .block_size = 128}),
             2),
      on_few(product({.format = "bf16", .outputs = 65, .inputs = 2200}), 1),
      on_few(product({.format = "int8", .outputs = 65, .inputs = 4300, .block_size = -1}), 1),

      // Clusters, whose blocks have unequal numbers of chunks.
      product({.format = "q4_k", .rows = 9, .outputs = 66, .inputs = 2304}),
      product({.format = "nf4", .outputs = 6, .inputs = 2112, .y_type = "BF16"}),

      flagged(product({.format = "bf16", .rows = 10, .outputs = 18, .inputs = 200}), "rounded"),
      slice_of(product({.format = "fp8",
                        .rows = 2,
                        .outputs = 90,
                        .inputs = 128,
                        .block_size = 64,
                        .block_rows = 8}),
               13, 50),
      shard_of(product({.format = "bf16", .rows = 3, .outputs = 10, .inputs = 600}), 1, 3),
      at_high_precision(
          shard_of(product({.format = "v2", .rows = 2, .outputs = 8, .inputs = 384}), 1, 2)),
      product(
          {.format = "bf16", .rows = 6, .outputs = 17, .inputs = 128, .experts = 4, .top_k = 2}),
      product({.format = "mxfp4",
               .rows = 75,
               .outputs = 12,
               .inputs = 64,
               .block_size = 32,
               .y_type = "BF16",
               .bias_type = "BF16",
               .experts = 2,
               .top_k = 3,
               .special_values = true}),
      // A block claims more items than it remembers, and several blocks route the rows.
      on_few(product({.format = "bf16", .rows = 44, .outputs = 4, .inputs = 130, .experts = 40}),
             1),
      on_few(product({.format = "int4",
                      .rows = 2050,
                      .outputs = 2,
                      .inputs = 128,
                      .y_type = "BF16",
                      .experts = 3,
                      .top_k = 2}),
             2),
  };
}

std::vector<Recipe> linear_pack_conformance_cases() {
  const auto packing = [](const MatmulSpec& spec) { return linear_recipe("linear_pack", spec); };
  std::vector<Recipe> cases;
  for (const std::vector<MatmulSpec>& list :
       {four_bit_weights(), other_linear_weights(), ggml_linear_weights()}) {
    for (MatmulSpec spec : list) {
      spec.special_values = true;
      cases.push_back(packing(spec));
    }
  }
  cases.insert(
      cases.end(),
      {
          at_high_precision(
              packing({.format = "f32", .outputs = 9, .inputs = 200, .special_values = true})),
          packing({.format = "bf16", .outputs = 3, .inputs = 2200}),
          shard_of(slice_of(packing({.format = "q4_k", .outputs = 9, .inputs = 768}), 2, 7), 1, 3),
          packing({.format = "nf4", .outputs = 5, .inputs = 128, .experts = 3}),
          shard_of(slice_of(packing({.format = "awq", .outputs = 30, .inputs = 384}), 3, 29), 2, 3),
          shard_of(slice_of(packing({.format = "int4-asymmetric",
                                     .outputs = 30,
                                     .inputs = 300,
                                     .block_size = -1}),
                            5, 22),
                   1, 2),
          flagged(
              shard_of(
                  packing({.format = "f16", .outputs = 9, .inputs = 384, .special_values = true}),
                  1, 2),
              "own_steps"),
      });
  return cases;
}

std::vector<Recipe> linear_expand_conformance_cases() {
  const auto expansion = [](const MatmulSpec& spec) {
    return linear_recipe("linear_expand", spec);
  };
  return {
      expansion({.format = "bf16",
                 .outputs = 9,
                 .inputs = 300,
                 .y_type = "BF16",
                 .special_values = true}),
      at_high_precision(expansion({.format = "f32", .outputs = 3, .inputs = 77})),
      expansion({.format = "nf4", .outputs = 5, .inputs = 192, .y_type = "F16", .experts = 2}),
      expansion({.format = "v1", .outputs = 8, .inputs = 256, .act_order = true}),
      expansion({.format = "q5_1", .outputs = 5, .inputs = 160}),
      expansion({.format = "q6_k", .outputs = 3, .inputs = 256}),
      expansion({.format = "int8", .outputs = 4, .inputs = 130, .block_size = 32}),
      expansion({.format = "fp8",
                 .outputs = 7,
                 .inputs = 140,
                 .block_size = 128,
                 .special_values = true}),
  };
}

std::vector<Recipe> linear_round_conformance_cases() {
  return {
      rounding_recipe({.rows = 14, .inputs = 264, .special_values = true}),
      rounding_recipe(
          {.rows = 7, .inputs = 131, .x_type = "F16", .padding = 2, .special_values = true}),
      at_high_precision(
          rounding_recipe({.rows = 7, .inputs = 200, .x_type = "F32", .special_values = true})),
      // A thread with several chunks, and blocks of two and of four rows.
      rounding_recipe({.rows = 2, .inputs = 8400}),
      rounding_recipe({.rows = 65, .inputs = 136}),
      rounding_recipe({.rows = 401, .inputs = 40}),
      flagged(rounding_recipe({.rows = 9, .inputs = 300, .special_values = true}), "own_steps"),
      with_steps(rounding_recipe({.rows = 11, .inputs = 384})),
  };
}

std::vector<Recipe> linear_finish_conformance_cases() {
  const auto finish = [](int shards, const MatmulSpec& spec) {
    return in_shards(linear_recipe("linear_finish", spec), shards);
  };
  return {
      finish(3, {.format = "bf16",
                 .rows = 7,
                 .outputs = 15,
                 .inputs = 500,
                 .y_type = "F32",
                 .special_values = true}),
      finish(2, {.format = "nf4",
                 .rows = 2,
                 .outputs = 9,
                 .inputs = 256,
                 .bias_type = "F16",
                 .padding = 3}),
      at_high_precision(
          finish(2, {.format = "f32", .rows = 2, .outputs = 9, .inputs = 256, .x_type = "F32"})),
      finish(2, {.format = "int8",
                 .rows = 14,
                 .outputs = 6,
                 .inputs = 256,
                 .x_type = "F16",
                 .bias_type = "F32",
                 .experts = 2,
                 .top_k = 2,
                 .special_values = true}),
  };
}

}  // namespace isobit::tools
