// The conformance cases and workloads of the matmul family. A name's inputs never change.
#include <algorithm>

#include "base/error.h"
#include "operators/matmul/adapters.h"

namespace isobit::tools {
namespace {

std::string weight_name(const MatmulSpec& spec) {
  return concat(spec.format, spec.nested ? "-nested" : "", spec.act_order ? "-actorder" : "",
                spec.scale_type == "F16" ? "" : "-" + lower_case(spec.scale_type) + "scales",
                spec.block_size == -1  ? "-ball"
                : spec.block_size == 0 ? ""
                                       : concat("-b", spec.block_size),
                spec.block_rows == 1 ? "" : concat("x", spec.block_rows));
}

Recipe product(const MatmulSpec& spec) {
  return {"lut_matmul/" + product_name(spec),
          [=](Generator& generator) { return make_matmul_case(generator, spec); }};
}

Recipe packing(const MatmulSpec& spec) {
  return {"matmul_pack/" + packing_name(spec), [=](Generator& generator) {
            Case made = make_matmul_case(generator, spec);
            made.tensors.erase("x");
            return made;
          }};
}

Recipe part_of(const Recipe& whole, int begin, int end, int shard, int shards) {
  return extended(whole, concat("-outputs", begin, "to", end, "-shard", shard, "of", shards),
                  {{"output_begin", concat(begin)},
                   {"output_end", concat(end)},
                   {"shard", concat(shard)},
                   {"shards", concat(shards)}});
}

// It takes the output's options from a product with no inputs.
Recipe combination(int64_t shards, const MatmulSpec& spec) {
  return {concat("matmul_combine/", shards, "x", spec.rows, "x", spec.outputs, "-",
                 lower_case(spec.y_type), spec.bias_type.empty() ? "" : "-bias",
                 spec.experts > 0 ? "-grouped" : "", spec.padding > 0 ? "-padded" : ""),
          [=](Generator& generator) {
            Case made = make_matmul_case(generator, spec);
            for (const char* unused : {"x", "codes", "absmax"}) made.tensors.erase(unused);
            Tensor& partials = made.tensors["partials"] =
                generator.normal("F32", {shards, spec.rows, spec.outputs});
            generator.add_special_values(partials, 8 * shards);
            if (spec.experts > 0) {
              made.tensors["expert_ids"] = generator.integers("I32", {spec.rows}, -1, spec.experts);
            }
            return made;
          }};
}

}  // namespace

std::string product_name(const MatmulSpec& spec) {
  const auto named = [](const char* label, const std::string& type) {
    return type.empty() ? "" : concat("-", label, lower_case(type));
  };
  return concat(weight_name(spec), "-m", spec.rows, "-n", spec.outputs, "-k", spec.inputs,
                named("", spec.x_type), named("to", spec.y_type), named("bias", spec.bias_type),
                spec.experts > 0 ? concat("-top", spec.top_k, "of", spec.experts) : "",
                spec.padding > 0 ? concat("-padded", spec.padding) : "",
                spec.special_values ? "-special" : "");
}

std::string packing_name(const MatmulSpec& spec) {
  return concat(weight_name(spec), "-", spec.outputs, "x", spec.inputs,
                spec.special_values ? "-special" : "");
}

std::vector<MatmulSpec> four_bit_weights() {
  return {
      {.format = "nf4", .outputs = 21, .inputs = 576},
      {.format = "nf4", .outputs = 19, .inputs = 288, .block_size = 32},
      {.format = "nf4", .outputs = 18, .inputs = 384, .block_size = 128, .nested = true},
      {.format = "fp4", .outputs = 17, .inputs = 192},
      {.format = "table16", .outputs = 15, .inputs = 256, .block_size = 256},
      {.format = "v1", .outputs = 24, .inputs = 640, .block_size = 128},
      {.format = "v1-gptqmodel", .outputs = 27, .inputs = 288, .block_size = 96},
      {.format = "v2", .outputs = 9, .inputs = 192, .block_size = -1, .scale_type = "F32"},
      {.format = "v2", .outputs = 20, .inputs = 320, .scale_type = "BF16", .act_order = true},
      {.format = "awq", .outputs = 22, .inputs = 160, .block_size = 32},
      {.format = "mxfp4", .outputs = 23, .inputs = 352, .block_size = 32},
      {.format = "q4_0", .outputs = 18, .inputs = 96, .block_size = 32},
      {.format = "iq4_nl", .outputs = 5, .inputs = 128, .block_size = 32},
      {.format = "ggml-mxfp4", .outputs = 16, .inputs = 64, .block_size = 32},
  };
}

std::vector<Recipe> lut_matmul_conformance_cases() {
  std::vector<Recipe> cases;
  const std::array types{"BF16", "F16", "F32"};
  size_t turn = 0;
  // f32 outputs hide no difference.
  for (MatmulSpec spec : four_bit_weights()) {
    spec.x_type = types.at(turn % 3);
    spec.y_type = "F32";
    spec.special_values = turn++ % 2 == 1;
    spec.rows = spec.special_values ? 9 : 3;
    cases.push_back(product(spec));
  }
  const MatmulSpec sharded{.rows = 2, .outputs = 40, .inputs = 1536, .y_type = "F32"};
  cases.insert(
      cases.end(),
      {
          product({.outputs = 1, .inputs = 64}),
          product({.rows = 16, .outputs = 16, .inputs = 512, .y_type = "F32"}),
          product({.rows = 14, .outputs = 20, .inputs = 128, .special_values = true}),
          product({.rows = 67, .outputs = 18, .inputs = 128, .x_type = "F16", .bias_type = "F16"}),
          product({.rows = 2, .outputs = 259, .inputs = 64, .bias_type = "F32", .padding = 8}),
          product({.rows = 3, .outputs = 7, .inputs = 0, .bias_type = "BF16"}),
          misaligned(product({.rows = 5,
                              .outputs = 11,
                              .inputs = 192,
                              .x_type = "F32",
                              .y_type = "BF16",
                              .bias_type = "F32",
                              .nested = true,
                              .padding = 3}),
                     1),
          misaligned(product({.format = "v1",
                              .rows = 2,
                              .outputs = 10,
                              .inputs = 128,
                              .x_type = "F16",
                              .y_type = "F32",
                              .act_order = true}),
                     2),
          part_of(product(sharded), 3, 38, 1, 2),
          part_of(product(sharded), 0, 40, 2, 4),
          part_of(product(sharded), 7, 9, 7, 8),
          product(
              {.rows = 6, .outputs = 17, .inputs = 128, .y_type = "F32", .experts = 9, .top_k = 2}),
          product({.format = "mxfp4",
                   .rows = 75,
                   .outputs = 12,
                   .inputs = 64,
                   .block_size = 32,
                   .bias_type = "BF16",
                   .experts = 2,
                   .top_k = 3,
                   .special_values = true}),
      });
  return cases;
}

std::vector<Recipe> matmul_pack_conformance_cases() {
  std::vector<Recipe> cases;
  for (MatmulSpec spec : four_bit_weights()) {
    spec.special_values = true;
    cases.push_back(packing(spec));
  }
  cases.insert(
      cases.end(),
      {
          part_of(packing({.outputs = 30, .inputs = 256, .nested = true}), 5, 22, 1, 2),
          part_of(packing({.format = "awq", .outputs = 30, .inputs = 256}), 3, 29, 3, 4),
          part_of(packing({.format = "v1", .outputs = 12, .inputs = 256, .block_size = -1}), 1, 9,
                  1, 2),
          part_of(packing({.format = "q4_0", .outputs = 9, .inputs = 256, .block_size = 32}), 2, 9,
                  5, 8),
      });
  return cases;
}

std::vector<Recipe> matmul_combine_conformance_cases() {
  return {
      combination(1, {.rows = 2, .outputs = 9, .y_type = "F16", .bias_type = "F16"}),
      combination(2, {.rows = 3, .outputs = 259, .y_type = "BF16", .padding = 5}),
      combination(4,
                  {.rows = 12, .outputs = 20, .y_type = "F32", .bias_type = "BF16", .experts = 2}),
      combination(8, {.rows = 5, .outputs = 70, .y_type = "F32"}),
      misaligned(combination(8, {.rows = 2, .outputs = 33, .y_type = "BF16", .bias_type = "F32"}),
                 1),
  };
}

std::vector<Workload> lut_matmul_workloads() {
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  std::vector<Workload> list;
  const auto add = [&](const MatmulSpec& spec, int uses) {
    const int64_t matrices = std::clamp<int64_t>(spec.experts, 1, spec.rows);
    const int64_t weight_bytes = matrices * spec.outputs * spec.inputs * 9 / 16;
    list.push_back(
        {product(spec), uses, weight_bytes + 2 * spec.rows * (spec.inputs + spec.outputs)});
  };
  for (const int64_t rows : {1, 4, 8, 16}) {
    add({.rows = rows, .outputs = 4096, .inputs = 4096},
        kBoth | (rows == 1 ? Workload::kQuickTable : 0));
    add({.rows = rows, .outputs = 4096, .inputs = 14336}, rows == 8 ? Workload::kBench : kBoth);
    add({.rows = rows, .outputs = 14336, .inputs = 4096}, kBoth);
    add({.rows = rows, .outputs = 28672, .inputs = 8192}, rows == 8 ? Workload::kBench : kBoth);
    add({.format = "v1", .rows = rows, .outputs = 14336, .inputs = 4096, .block_size = 128},
        Workload::kBench);
  }
  add({.rows = 4, .outputs = 8192, .inputs = 28672}, kBoth);
  add({.rows = 64, .outputs = 4096, .inputs = 4096}, Workload::kBench);
  add({.rows = 1024, .outputs = 4096, .inputs = 4096}, kBoth);
  add({.rows = 4096, .outputs = 14336, .inputs = 4096}, Workload::kBench);
  for (const int64_t rows : {4, 4096}) {
    add({.format = "mxfp4",
         .rows = rows,
         .outputs = 5760,
         .inputs = 2880,
         .block_size = 32,
         .experts = 32,
         .top_k = 4},
        Workload::kBench);
  }
  return list;
}

std::vector<Workload> matmul_pack_workloads() {
  return {{packing({.outputs = 4096, .inputs = 4096}), Workload::kBench | Workload::kTune}};
}

std::vector<Workload> matmul_combine_workloads() {
  return {{combination(8, {.rows = 16, .outputs = 8192, .y_type = "BF16"}),
           Workload::kBench | Workload::kTune}};
}

}  // namespace isobit::tools
