// The conformance cases and workloads of gptq_dequantize. A name's inputs never change.
#include <array>

#include "base/error.h"
#include "numerics/indexing.h"
#include "operators/gptq/adapters.h"

namespace isobit::tools {
namespace {

using enum GptqSpec::Index;

constexpr std::array kIndexSuffixes{"", "-indexed", "-actorder"};

Recipe recipe(const GptqSpec& spec) {
  return {concat("gptq_dequantize/", spec.format, "-", spec.bits, "bit-", spec.layout, "-",
                 lower_case(spec.scale_type), "-", spec.dtype, "-", spec.rows, "x", spec.columns,
                 "-g", spec.group_size == -1 ? "all" : concat(spec.group_size),
                 kIndexSuffixes.at(spec.index), spec.special_values ? "-special" : ""),
          [=](Generator& generator) { return make_gptq_case(generator, spec); }};
}

Recipe block_of(const GptqSpec& spec, int row, int row_end, int column, int column_end) {
  return extended(recipe(spec),
                  concat("-rows", row, "to", row_end, "-columns", column, "to", column_end),
                  {{"row_begin", concat(row)},
                   {"row_end", concat(row_end)},
                   {"column_begin", concat(column)},
                   {"column_end", concat(column_end)}});
}

// With no plan, and with entries of g_idx that are not groups.
Recipe with_bad_groups(const GptqSpec& spec) {
  Recipe made = extended(recipe(spec), "-badgroups", {{"plan", "0"}});
  made.build = [build = made.build](Generator& generator) {
    Case given = build(generator);
    const auto groups = static_cast<int32_t>(given.tensor("scales").shape[0]);
    const std::span<int32_t> g_idx = given.tensors["g_idx"].as<int32_t>();
    g_idx.front() = -1;
    g_idx[13] = groups;
    g_idx[22] = INT32_MIN;
    g_idx.back() = INT32_MAX;
    return given;
  };
  return made;
}

Workload workload(GptqSpec spec, int64_t rows, int64_t columns, int uses) {
  spec.rows = rows;
  spec.columns = columns;
  return {{concat("gptq_dequantize/", spec.format == "awq" ? "awq" : concat(spec.bits, "bit"),
                  kIndexSuffixes.at(spec.index), "-", spec.layout, "-", spec.dtype, "-", rows, "x",
                  columns),
           [=](Generator& generator) { return make_gptq_case(generator, spec); }},
          uses};
}

void add_cases_of_layout(const std::string& layout, std::vector<Recipe>& cases) {
  // Every output type meets every scale type, with both kinds of tile.
  const std::array types{"f32", "f16", "bf16"};
  const std::array scale_types{"F32", "F16", "BF16"};
  const std::array formats{"v1", "v1-gptqmodel", "v2"};
  const std::array widths{2, 3, 4, 8};
  for (int i = 0; i < 12; ++i) {
    for (const GptqSpec::Index index : {kNone, kActOrder}) {
      cases.push_back(recipe({formats[i % 3], widths[i % 4], 96, 64, 40, index, layout,
                              types[i % 3], scale_types[i / 3 % 3], true}));
    }
  }
  for (int i = 0; i < 3; ++i) {
    cases.push_back(recipe({"awq", 4, 72, 40, 32, kNone, layout, types[i], scale_types[i], true}));
  }
  // Several blocks along each axis.
  cases.push_back(recipe({"v1", 4, 2184, 16, 128, kSequential, layout}));
  cases.push_back(recipe({"v2", 3, 2208, 16, 128, kActOrder, layout}));
  cases.push_back(recipe({"v1", 8, 16, 2120, -1, kNone, layout, "bf16"}));
  cases.push_back(recipe({"v1-gptqmodel", 2, 16, 1072, 4, kActOrder, layout}));

  cases.push_back(recipe({"v1", 4, 64, 24, 13, kNone, layout}));
  cases.push_back(recipe({"v1", 3, 45, 27, 7, kActOrder, layout, "bf16"}));
  cases.push_back(recipe({"awq", 4, 21, 13, 5, kNone, layout, "f32"}));
  cases.push_back(
      extended(recipe({"v2", 4, 64, 32, 16, kSequential, layout}), "-noplan", {{"plan", "0"}}));
  cases.push_back(with_bad_groups({"v1", 4, 64, 32, 16, kActOrder, layout}));
  cases.push_back(with_bad_groups({"v2", 3, 32, 32, 8, kActOrder, layout, "f32"}));
  for (const GptqSpec::Index index : {kNone, kActOrder}) {
    cases.push_back(block_of({"v1", 3, 128, 96, 32, index, layout}, 40, 112, 8, 88));
    cases.push_back(block_of({"v1-gptqmodel", 2, 96, 64, 32, index, layout}, 5, 70, 11, 50));
  }
  cases.push_back(block_of({"awq", 4, 96, 64, 32, kNone, layout}, 24, 80, 16, 56));
  cases.push_back(block_of({"v1", 4, 32, 32, 16, kActOrder, layout}, 8, 8, 0, 32));
  cases.push_back(misaligned(recipe({"v1", 3, 64, 32, 16, kActOrder, layout}), 1));
  cases.push_back(misaligned(recipe({"v2", 8, 32, 32, 16, kNone, layout, "f32", "F32"}), 4));
}

}  // namespace

Case make_gptq_case(Generator& generator, const GptqSpec& spec) {
  Case made{{{"op", "gptq_dequantize"},
             {"format", spec.format},
             {"bits", concat(spec.bits)},
             {"rows", concat(spec.rows)},
             {"group_size", concat(spec.group_size)},
             {"layout", spec.layout},
             {"dtype", spec.dtype}}};
  const int64_t group_size = spec.group_size == -1 ? spec.rows : spec.group_size;
  const int64_t groups = ceil_div(spec.rows, group_size);
  const int64_t across = ceil_div(spec.columns * spec.bits, 32);
  made.tensors["qweight"] = generator.bytes(
      "I32", spec.format == "awq" ? Shape{spec.rows, across}
                                  : Shape{ceil_div(spec.rows * spec.bits, 32), spec.columns});
  made.tensors["qzeros"] = generator.bytes("I32", {groups, across});
  made.tensors["scales"] = generator.normal(spec.scale_type, {groups, spec.columns}, -6);
  if (spec.special_values) {
    generator.add_special_values(made.tensors["scales"], 4);
    // A field of all ones is where the zero-point conventions part.
    for (uint8_t& byte : made.tensors["qzeros"].bytes) {
      if (generator.between(0, 7) == 0) byte = 0xff;
    }
  }
  if (spec.index == kNone) return made;

  std::vector<int32_t> g_idx(spec.rows);
  for (int64_t k = 0; k < spec.rows; ++k) {
    g_idx[k] = static_cast<int32_t>(k / group_size);
    if (spec.index == kActOrder) std::swap(g_idx[k], g_idx[generator.between(0, k)]);
  }
  made.tensors["g_idx"] = Tensor::of("I32", {spec.rows}, g_idx);
  return made;
}

std::vector<Recipe> gptq_conformance_cases() {
  std::vector<Recipe> cases;
  add_cases_of_layout("kn", cases);
  add_cases_of_layout("nk", cases);
  return cases;
}

std::vector<Workload> gptq_workloads() {
  constexpr int kBench = Workload::kBench;
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  std::vector<Workload> list;
  for (const std::string layout : {"kn", "nk"}) {
    for (const GptqSpec::Index index : {kNone, kActOrder}) {
      const GptqSpec spec{.index = index, .layout = layout};
      list.push_back(
          workload(spec, 4096, 4096, kBoth | (layout == "kn" ? Workload::kQuickTable : 0)));
      list.push_back(workload(spec, 4096, 14336, kBoth));
      list.push_back(workload(spec, 8192, 28672, kBench));
      for (const int bits : {2, 3, 8}) {
        list.push_back(
            workload({.bits = bits, .index = index, .layout = layout}, 4096, 14336, kBench));
      }
      list.push_back(
          workload({.index = index, .layout = layout, .dtype = "f32"}, 4096, 14336, kBench));
    }
    list.push_back(workload({.format = "awq", .layout = layout}, 4096, 14336, kBoth));
  }
  return list;
}

}  // namespace isobit::tools
