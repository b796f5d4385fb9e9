// The attention family's conformance cases and workloads.
#include "base/error.h"
#include "operators/attention/adapters.h"

namespace isobit::tools {
namespace {

Recipe recipe_of(const std::string& name, const AttentionSpec& spec) {
  return {"attention/" + name,
          [spec](Generator& generator) { return make_attention_case(generator, spec); }};
}

Recipe recipe_of(const std::string& name, const AppendSpec& spec) {
  return {"attention_append/" + name,
          [spec](Generator& generator) { return make_append_case(generator, spec); }};
}

// Lengths that reach past the keys, a negative start, and a window's remains.
Case odd_lengths(Generator& generator) {
  Case made =
      make_attention_case(generator, {.sequences = {{2, 20}, {1, 20}, {3, 20}, {2, 20}, {2, 0}},
                                      .width = 16,
                                      .attributes = {{"window", "12"}}});
  const auto list = [](const std::vector<int32_t>& values) {
    return Tensor::of("I32", {std::ssize(values)}, values);
  };
  made.tensors["q_offsets"] = list({0, 2, 3, 6, 8});
  made.tensors["kv_offsets"] = list({3, 70, -1, 60, 80});
  made.tensors["kv_lengths"] = list({15, 11, 5, 20});
  made.tensors["kv_positions"] = list({120, 0, 0, 1 << 29});
  return made;
}

}  // namespace

std::vector<Recipe> attention_conformance_cases() {
  using enum AttentionValues;
  const std::vector<std::pair<std::string, AttentionSpec>> specs{
      {"empty", {.sequences = {{0, 3}}}},
      {"prompt-d64", {.sequences = {{140, 140}}, .heads = 1}},
      {"decode-d128",
       {.sequences = {{1, 530}}, .heads = 4, .width = 128, .attributes = {{"page_size", "16"}}}},
      {"mixed-d32",
       {.sequences = {{1, 129}, {0, 5}, {23, 30}, {3, 2}, {1, 0}},
        .heads = 6,
        .kv_heads = 2,
        .width = 32,
        .type = "F16",
        .attributes = {{"page_size", "1"}, {"page_list", "1"}}}},
      {"pairs-d72",
       {.sequences = {{1, 260}, {1, 5}, {2, 130}},
        .width = 72,
        .attributes = {{"page_size", "16"}, {"multiprocessors", "2"}}}},
      {"window-softcap-d40",
       {.sequences = {{9, 390}},
        .width = 40,
        .attributes = {{"page_size", "7"}, {"window", "140"}, {"softcap", "5"}, {"dtype", "f32"}}}},
      {"full-d256", {.sequences = {{3, 150}}, .width = 256, .attributes = {{"causal", "0"}}}},
      {"narrow-values-d192",
       {.sequences = {{2, 40}}, .width = 192, .value_width = 72, .type = "F32", .sinks = true}},
      {"wide-values-d8", {.sequences = {{2, 9}}, .width = 8, .value_width = 136}},
      {"spread-d96",
       {.sequences = {{5, 300}}, .width = 96, .type = "F32", .values = kSpread, .sinks = true}},
      {"on-the-bound-d128",
       {.sequences = {{2, 129}}, .heads = 1, .width = 128, .type = "F32", .values = kFlat}},
      {"special-d24",
       {.sequences = {{30, 30}, {8, 8}},
        .width = 24,
        .type = "F32",
        .values = kSpecial,
        .attributes = {{"window", "4"}}}},
      {"special-f16-d16",
       {.sequences = {{24, 24}},
        .width = 16,
        .type = "F16",
        .values = kSpecial,
        .attributes = {{"window", "3"}, {"softcap", "30"}}}},
  };
  std::vector<Recipe> cases{{"attention/odd-lengths-d16", odd_lengths}};
  for (const auto& [name, spec] : specs) cases.push_back(recipe_of(name, spec));
  return cases;
}

std::vector<Workload> attention_workloads() {
  std::vector<Workload> workloads;
  const auto add = [&](int32_t sequences, int32_t queries, int32_t keys, int64_t width, int uses) {
    const AttentionSpec spec{.sequences = std::vector<SequenceSpec>(sequences, {queries, keys}),
                             .heads = 32,
                             .kv_heads = 8,
                             .width = width,
                             .attributes = {{"page_size", "16"}}};
    workloads.push_back(
        {recipe_of(concat("b", sequences, "-q", queries, "-k", keys, "-d", width), spec),
         Workload::kBench | uses,
         4 * width * sequences * (spec.heads * queries + spec.kv_heads * keys)});
  };
  add(2, 4096, 4096, 128, Workload::kTune);
  add(1, 512, 512, 128, 0);
  add(1, 64, 8192, 128, 0);
  add(1, 1, 1024, 128, 0);
  add(1, 1, 8192, 128, Workload::kTune);
  add(4, 1, 2048, 128, Workload::kTune);
  add(8, 1, 2048, 128, 0);
  add(16, 1, 2048, 128, Workload::kTune);
  add(32, 1, 1088, 128, 0);
  add(128, 1, 160, 128, 0);
  for (const int64_t width : {64, 256}) {
    add(1, 4096, 4096, width, 0);
    add(16, 1, 2048, width, 0);
  }
  return workloads;
}

std::vector<Recipe> append_conformance_cases() {
  const std::vector<std::pair<std::string, AppendSpec>> specs{
      {"empty", {.tokens = 0}},
      {"d64", {.tokens = 9, .kv_heads = 3}},
      {"d8-v256", {.tokens = 2, .width = 8, .value_width = 256, .page_size = 1, .type = "F32"}},
      {"norm-rope-d128",
       {.tokens = 3, .heads = 5, .kv_heads = 2, .width = 128, .norm_type = "BF16", .pairs = 64}},
      {"rope-interleaved-d80",
       {.tokens = 2, .heads = 2, .width = 80, .type = "F16", .pairs = 21, .layout = "interleaved"}},
      {"norm-d200",
       {.tokens = 2,
        .heads = 1,
        .width = 200,
        .value_width = 40,
        .type = "F32",
        .norm_type = "F16"}},
      {"many-d24",
       {.tokens = 33, .heads = 9, .kv_heads = 9, .width = 24, .page_size = 5, .pairs = 5}},
      {"special-d32", {.tokens = 12, .kv_heads = 4, .width = 32, .type = "F32", .special = true}},
      {"special-norm-rope-d16",
       {.tokens = 12, .heads = 2, .width = 16, .norm_type = "F32", .pairs = 8, .special = true}},
  };
  std::vector<Recipe> cases;
  cases.reserve(specs.size());
  for (const auto& [name, spec] : specs) cases.push_back(recipe_of(name, spec));
  return cases;
}

std::vector<Workload> append_workloads() {
  std::vector<Workload> workloads;
  for (const int64_t tokens : {1, 4096}) {
    AppendSpec spec{.tokens = tokens, .kv_heads = 8, .width = 128, .page_size = 16};
    const auto add = [&](const char* name) {
      workloads.push_back({recipe_of(concat("t", tokens, name), spec), Workload::kBench,
                           4 * tokens * spec.width * (spec.heads + 2 * spec.kv_heads)});
    };
    add("");
    spec.heads = 32;
    spec.pairs = 64;
    add("-rope");
    spec.norm_type = "BF16";
    add("-norm-rope");
  }
  return workloads;
}

}  // namespace isobit::tools
