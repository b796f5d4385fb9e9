// What `bench` and `tune` time of the linear family.
#include <algorithm>

#include "operators/linear/adapters.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

constexpr int kBoth = Workload::kBench | Workload::kTune;

MatmulSpec layer(const std::string& format, int64_t rows, int64_t outputs, int64_t inputs) {
  return {.format = format,
          .rows = rows,
          .outputs = outputs,
          .inputs = inputs,
          .block_size = format == "nf4" ? 64 : 128};
}

int64_t weight_bytes(const MatmulSpec& spec) {
  if (const GgmlIntegers* kind = ggml_integers_named(spec.format)) {
    return spec.outputs * spec.inputs / kind->values * kind->bytes;
  }
  const int64_t sixteenths = spec.format == "bf16"  ? 32
                             : spec.format == "fp8" ? 16
                             : spec.format == "f32" ? 64
                                                    : 9;
  return spec.outputs * spec.inputs * sixteenths / 16;
}

Workload product_workload(const MatmulSpec& spec, int uses = Workload::kBench) {
  const int64_t matrices = std::clamp<int64_t>(spec.experts, 1, spec.rows);
  return {linear_recipe("linear", spec), uses,
          matrices * weight_bytes(spec) + 2 * spec.rows * (spec.inputs + spec.outputs)};
}

// Every shape class, and none so large that the generic variant takes long.
bool is_tuned(const MatmulSpec& spec) {
  if (spec.format == "nf4") return spec.outputs == 14336 && spec.rows <= 256;
  return spec.outputs == 14336 ? spec.rows <= 1024 : spec.outputs == 4096 && spec.rows <= 64;
}

}  // namespace

std::vector<Workload> linear_workloads() {
  std::vector<Workload> list;
  for (const char* format : {"bf16", "v1", "nf4"}) {
    for (const auto& [outputs, inputs] : {std::pair{4096, 4096}, {14336, 4096}, {28672, 8192}}) {
      for (const int64_t rows : {1, 16, 64, 256, 1024, 4096}) {
        const MatmulSpec spec = layer(format, rows, outputs, inputs);
        const bool quick = spec.format == "bf16" && outputs == 4096 && rows == 1;
        list.push_back(product_workload(spec, (is_tuned(spec) ? kBoth : Workload::kBench) |
                                                  (quick ? Workload::kQuickTable : 0)));
      }
    }
  }
  for (const int64_t rows : {1, 1024}) {
    list.push_back(product_workload(layer("fp8", rows, 14336, 4096)));
    list.push_back(product_workload(layer("bf16", rows, 5001, 3001)));
    Workload high = product_workload(layer("f32", rows, 256, 7168), kBoth);
    high.recipe = at_high_precision(high.recipe);
    list.push_back(high);
  }
  // llama.cpp's products, in f32: Llama 3 8B in Q4_K_M, and one of its shapes in the other types.
  for (const auto& [format, outputs, inputs] : {std::tuple{"q4_k", 4096, 4096},
                                                {"q4_k", 1024, 4096},
                                                {"q4_k", 14336, 4096},
                                                {"q4_k", 4096, 14336},
                                                {"q6_k", 4096, 14336},
                                                {"q6_k", 128256, 4096},
                                                {"q5_k", 14336, 4096},
                                                {"q5_0", 14336, 4096},
                                                {"q8_0", 14336, 4096}}) {
    for (const int64_t rows : {1, 512}) {
      MatmulSpec spec = layer(format, rows, outputs, inputs);
      spec.x_type = "F32";
      list.push_back(product_workload(spec));
    }
  }
  for (const int64_t tokens : {16, 4096}) {
    MatmulSpec spec = layer("bf16", 8 * tokens, 1536, 2048);
    spec.experts = 128;
    spec.top_k = 8;
    list.push_back(product_workload(spec));
  }
  return list;
}

std::vector<Workload> linear_pack_workloads() {
  std::vector<Workload> list;
  for (const char* format : {"bf16", "fp8", "v1", "nf4", "q4_k"}) {
    list.push_back({linear_recipe("linear_pack", layer(format, 1, 14336, 4096)),
                    list.empty() ? kBoth : Workload::kBench});
  }
  return list;
}

std::vector<Workload> linear_expand_workloads() {
  MatmulSpec spec = layer("nf4", 1, 4096, 4096);
  spec.y_type = "BF16";
  return {{linear_recipe("linear_expand", spec), kBoth,
           weight_bytes(spec) + 2 * spec.outputs * spec.inputs}};
}

std::vector<Workload> linear_round_workloads() {
  return {{rounding_recipe({.rows = 16, .inputs = 4096}), kBoth},
          {rounding_recipe({.rows = 4096, .inputs = 4096}), Workload::kBench}};
}

std::vector<Workload> linear_finish_workloads() {
  const MatmulSpec spec = layer("bf16", 16, 8192, 256);
  return {
      {in_shards(linear_recipe("linear_finish", spec), 2), kBoth, 6 * spec.rows * spec.outputs}};
}

}  // namespace isobit::tools
