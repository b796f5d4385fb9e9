// The conformance cases and workloads of lut_quantize. A name's inputs never change.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/lut_tables.h"
#include "numerics/formats.h"
#include "operators/quantize/adapters.h"

namespace isobit::tools {
namespace {

using Spec = QuantizeSpec;

Recipe recipe(const Spec& spec) {
  constexpr const char* kSuffixes[] = {"", "-special", "-borders", "-cancelling"};
  const std::string nested =
      spec.nested_block_size == 0 ? "" : concat("-nested", spec.nested_block_size);
  const std::string blocks = spec.table == "scales" ? "" : concat("-b", spec.block_size);
  return {concat("lut_quantize/", spec.table, "-", spec.dtype, "-n", spec.count, blocks, nested,
                 kSuffixes[spec.values]),
          [=](Generator& generator) { return make_quantize_case(generator, spec); }};
}

Workload workload(Spec spec, int64_t rows, int64_t columns, int uses) {
  spec.count = rows * columns;
  return {{concat("lut_quantize/", spec.table, spec.nested_block_size == 0 ? "" : "-nested", "-",
                  spec.dtype, "-", rows, "x", columns),
           [=](Generator& generator) { return make_quantize_case(generator, spec); }},
          uses};
}

// Unsorted. The hard ones have repeated entries, and entries that are not finite.
Tensor random_table(Generator& generator, int64_t entries, bool hard) {
  Tensor table = generator.normal("F32", {entries}, -1);
  if (!hard) return table;
  generator.add_special_values(table, 4);
  for (int64_t k = 0; k < entries / 8; ++k) {
    const int64_t from = generator.between(0, entries - 1);
    table.as<uint32_t>()[generator.between(0, entries - 1)] = table.as<uint32_t>()[from];
  }
  return table;
}

// Of every eight blocks, one is zeros, three have scales round the least that has a reciprocal, and
// one has the largest scales that its type holds.
void add_hard_blocks(Generator& generator, Tensor& x, int64_t block_size) {
  numerics::with_float_format(dtype_of(x.type), [&]<class Format>(Format) {
    using Bits = typename Format::Bits;
    const Bits least = std::max<Bits>(Format::round(0x1p-128F), 2);
    const auto peaks = std::to_array<int64_t>(
        {0, least - 1, least, least + 1, Format::round(numerics::float_of(0x7f800000)) - 1});
    const std::span<Bits> elements = x.as<Bits>();
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const int64_t kind = i / block_size % 8 - 1;
      if (kind < 0 || kind >= std::ssize(peaks)) continue;
      const int64_t spread = std::min(peaks[kind], int64_t{1} << (sizeof(Bits) == 4 ? 25 : 10));
      const int64_t below = i % block_size == 5 ? 0 : generator.between(0, spread);
      elements[i] = (generator.next() & 1) << (8 * sizeof(Bits) - 1) | (peaks[kind] - below);
    }
  });
}

// For f32. Each block holds a 1, so its elements reach the table unchanged.
void move_to_borders(Generator& generator, Tensor& x, std::span<const float> table,
                     int64_t block_size) {
  std::vector<float> entries;
  for (const float entry : table) {
    if (std::abs(entry) <= 1) entries.push_back(entry + 0.F);  // -0 would sort either way.
  }
  std::ranges::sort(entries);
  const std::span<uint32_t> elements = x.as<uint32_t>();
  for (int64_t i = 0; i < std::ssize(elements) && entries.size() > 1; ++i) {
    const int64_t k = generator.between(1, std::ssize(entries) - 1);
    const uint32_t middle = numerics::bits_of((entries[k - 1] + entries[k]) / 2);
    const int64_t magnitude = (middle & 0x7fffffff) + generator.between(-2, 2);
    elements[i] = ((middle & 0x80000000) ^ (magnitude < 0 ? 0x80000000 : 0)) | std::abs(magnitude);
    if (i % block_size == 0) elements[i] = numerics::bits_of(1.F);
  }
}

// For an odd count. Only the middle element has no opposite.
void make_cancel(std::span<float> scales) {
  const size_t middle = scales.size() / 2;
  for (size_t i = 0; i < middle; ++i) {
    if (i % 3 == 0) scales[i] *= -2;
    scales[middle + 1 + i] = -scales[i];
  }
  scales[middle] = 0x1p-6F;
}

}  // namespace

Case make_quantize_case(Generator& generator, const Spec& spec) {
  Case made{{{"op", "lut_quantize"}}};
  if (spec.nested_block_size != 0) {
    made.attributes["nested_blocksize"] = concat(spec.nested_block_size);
    if (spec.values == Spec::kSpecial) {
      made.tensors["nested_table"] = random_table(generator, 256, true);
    }
  }
  Tensor x = generator.normal(type_name(dtype_of(spec.dtype)), {spec.count}, -3);
  if (spec.values == Spec::kSpecial) {
    add_hard_blocks(generator, x, spec.block_size);
    generator.add_special_values(x, 2 * spec.block_size);
  }
  if (spec.table == "scales") {
    for (uint32_t& scale : x.as<uint32_t>()) scale &= 0x7fffffff;
    if (spec.values == Spec::kCancelling) make_cancel(x.as<float>());
    made.tensors["absmax"] = std::move(x);
    return made;
  }
  made.attributes["block_size"] = concat(spec.block_size);
  std::span<const float> table =
      lut::kBuiltinTables.entries[spec.table == "fp4" ? lut::kFp4 : lut::kNf4];
  if (spec.table == "nf4" || spec.table == "fp4") {
    made.attributes["table"] = spec.table;
  } else {
    const int64_t entries = spec.table == "table16" ? 16 : 256;
    made.tensors["table"] = spec.table == "dynamic"
                                ? dynamic_table()
                                : random_table(generator, entries, spec.values != Spec::kNormal);
    table = made.tensors["table"].as<float>();
  }
  if (spec.values == Spec::kBorders) move_to_borders(generator, x, table, spec.block_size);
  made.tensors["x"] = std::move(x);
  return made;
}

std::vector<Recipe> quantize_conformance_cases() {
  std::vector<Recipe> cases;
  for (const char* dtype : {"f32", "f16", "bf16"}) {
    for (const char* table : {"nf4", "fp4", "table16", "table256"}) {
      cases.push_back(recipe({table, dtype, 2051, 32, 0, Spec::kSpecial}));
    }
    cases.push_back(misaligned(recipe({"table16", dtype, 777, 64, 32}), 1));
  }
  for (const char* table : {"nf4", "fp4", "dynamic", "table16", "table256"}) {
    cases.push_back(recipe({table, "f32", 4096, 64, 0, Spec::kBorders}));
  }
  for (int64_t block_size = 32; block_size <= 4096; block_size *= 2) {
    cases.push_back(recipe({"nf4", "bf16", 3 * block_size + 13, block_size}));
  }
  for (const int64_t count : {0, 1, 63}) cases.push_back(recipe({"fp4", "f16", count}));
  cases.push_back(recipe({"nf4", "bf16", 36001, 64, 256}));
  cases.push_back(recipe({"fp4", "f16", 6007, 32, 32, Spec::kSpecial}));
  cases.push_back(recipe({"dynamic", "f16", 9001, 512, 64}));
  cases.push_back(recipe({"scales", "f32", 1, 64, 256}));
  cases.push_back(recipe({"scales", "f32", 4096, 64, 4096}));
  cases.push_back(recipe({"scales", "f32", 21001, 64, 256}));
  cases.push_back(recipe({"scales", "f32", 21001, 64, 256, Spec::kCancelling}));
  cases.push_back(misaligned(recipe({"scales", "f32", 3001, 64, 32, Spec::kCancelling}), 4));
  cases.push_back(misaligned(recipe({"fp4", "f32", 4096, 64, 0, Spec::kBorders}), 4));
  cases.push_back(misaligned(recipe({"nf4", "bf16", 9001, 1024}), 2));
  return cases;
}

std::vector<Workload> quantize_workloads() {
  constexpr int kBench = Workload::kBench;
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  const Spec nf4;
  const Spec nested{.nested_block_size = 256};
  return {
      workload(nf4, 4096, 4096, kBoth | Workload::kQuickTable),
      workload(nf4, 14336, 4096, kBoth),
      workload(nf4, 28672, 8192, kBench),
      workload(nested, 4096, 4096, kBench),
      workload(nested, 14336, 4096, kBench),
      workload({.table = "fp4"}, 14336, 4096, kBench),
      workload({.dtype = "f16"}, 14336, 4096, kBench),
      workload({.dtype = "f32"}, 14336, 4096, kBoth),
      workload({.table = "table16"}, 14336, 4096, kBoth),
      workload({.table = "dynamic", .dtype = "f16", .block_size = 256}, 14336, 4096, kBoth),
  };
}

}  // namespace isobit::tools
