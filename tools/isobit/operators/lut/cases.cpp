// The conformance cases and workloads of lut_dequantize. A name's inputs never change.
#include "base/error.h"
#include "numerics/indexing.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

Recipe recipe(const LutSpec& spec) {
  const std::string nested =
      spec.nested_block_size == 0 ? "" : concat("-nested", spec.nested_block_size);
  return {concat("lut_dequantize/", spec.table, "-", spec.dtype, "-n", spec.count, "-b",
                 spec.block_size, nested, spec.special_values ? "-special" : ""),
          [=](Generator& generator) { return make_lut_case(generator, spec); }};
}

Workload workload(LutSpec spec, int64_t rows, int64_t columns, int uses) {
  spec.count = rows * columns;
  return {{concat("lut_dequantize/", spec.table, spec.nested_block_size == 0 ? "" : "-nested", "-",
                  spec.dtype, "-", rows, "x", columns),
           [=](Generator& generator) { return make_lut_case(generator, spec); }},
          uses};
}

}  // namespace

Recipe range_of(const Recipe& whole, int64_t begin, int64_t end) {
  return extended(whole, concat("-from", begin, "-to", end),
                  {{"begin", concat(begin)}, {"end", concat(end)}});
}

Case make_lut_case(Generator& generator, const LutSpec& spec) {
  const auto floats = [&](int64_t count, int exponent, int64_t special_period) {
    Tensor tensor = generator.normal("F32", {count}, exponent);
    if (spec.special_values) generator.add_special_values(tensor, special_period);
    return tensor;
  };
  Case made{{{"op", "lut_dequantize"},
             {"dtype", spec.dtype},
             {"count", concat(spec.count)},
             {"block_size", concat(spec.block_size)}}};
  const bool bytes = spec.table == "table256" || spec.table == "int8";
  made.tensors["codes"] = generator.bytes(spec.table == "int8" ? "I8" : "U8",
                                          {bytes ? spec.count : ceil_div(spec.count, 2)});
  if (spec.table.starts_with("table")) {
    made.tensors["table"] = floats(bytes ? 256 : 16, 0, 3);
  } else {
    made.attributes["table"] = spec.table;
  }
  const int64_t blocks = ceil_div(spec.count, spec.block_size);
  if (spec.nested_block_size == 0) {
    made.tensors["absmax"] = floats(blocks, -3, 2);
    return made;
  }
  made.tensors["absmax_code"] = generator.bytes("U8", {blocks});
  made.tensors["nested_table"] = floats(256, -1, 8);
  made.tensors["nested_absmax"] = floats(ceil_div(blocks, spec.nested_block_size), -3, 8);
  made.attributes["nested_blocksize"] = concat(spec.nested_block_size);
  made.attributes["nested_offset"] = exact_text(floats(1, -4, INT64_MAX).as<float>()[0]);
  return made;
}

std::vector<Recipe> lut_conformance_cases() {
  std::vector<Recipe> cases;
  for (const char* dtype : {"f32", "f16", "bf16"}) {
    for (const char* table : {"nf4", "fp4", "table16", "table256"}) {
      cases.push_back(recipe({table, dtype, 8195, 32, 0, true}));
    }
    cases.push_back(recipe({"nf4", dtype, 36001, 64, 256}));
    cases.push_back(recipe({"fp4", dtype, 6007, 32, 4, true}));
    cases.push_back(recipe({"int8", dtype, 6400, 40, 0, true}));
    cases.push_back(recipe({"int8", dtype, 1221, 33}));
    cases.push_back(range_of(recipe({"nf4", dtype, 5000, 64, 16}), 1032, 4099));
    cases.push_back(misaligned(recipe({"table16", dtype, 777, 64, 2}), 1));
  }
  for (int64_t block_size = 32; block_size <= 4096; block_size *= 2) {
    cases.push_back(recipe({"nf4", "bf16", 2 * block_size + 13, block_size}));
  }
  for (const int64_t count : {0, 1, 7, 8, 9, 63, 2048}) {
    cases.push_back(recipe({"fp4", "f16", count}));
  }
  cases.push_back(recipe({"table256", "f32", 9001, 256, 8}));
  cases.push_back(range_of(recipe({"fp4", "f16", 999}), 333, 800));
  cases.push_back(range_of(recipe({"table256", "bf16", 3000, 128}), 136, 2999));
  cases.push_back(range_of(recipe({"int8", "f16", 2400, 48}), 104, 2001));
  cases.push_back(misaligned(recipe({"nf4", "bf16", 1001}), 2));
  cases.push_back(misaligned(recipe({"int8", "f32", 512, 64}), 3));
  return cases;
}

std::vector<Workload> lut_workloads() {
  constexpr int kBench = Workload::kBench;
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  const LutSpec nf4;
  const LutSpec fp4{.table = "fp4"};
  const LutSpec nested{.nested_block_size = 256};
  return {
      workload(nf4, 1024, 1024, kBoth),
      workload(nf4, 4096, 4096, kBoth | Workload::kQuickTable),
      workload(nf4, 14336, 4096, kBoth),
      workload(nf4, 28672, 8192, kBoth),
      workload(nested, 4096, 4096, kBoth | Workload::kQuickTable),
      workload(nested, 14336, 4096, kBoth),
      workload(nested, 28672, 8192, kBench),
      workload(fp4, 4096, 4096, kBench),
      workload(fp4, 14336, 4096, kBench),
      workload(fp4, 28672, 8192, kBench),
      workload({.dtype = "f32"}, 14336, 4096, kBoth),
      workload({.table = "table256", .dtype = "f16", .block_size = 256}, 14336, 4096, kBoth),
      workload({.table = "int8", .dtype = "f16", .block_size = 4096}, 14336, 4096, kBoth),
  };
}

}  // namespace isobit::tools
