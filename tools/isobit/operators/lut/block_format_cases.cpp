// The conformance cases and workloads of the block formats. A name's inputs never change.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

constexpr const char* kTypes[] = {"f32", "f16", "bf16"};
constexpr int kBenchAndTune = Workload::kBench | Workload::kTune;

// Any 256 in a row hold every byte.
Tensor every_byte(const Shape& shape) {
  Tensor tensor = Tensor::make("U8", shape);
  std::iota(tensor.bytes.begin(), tensor.bytes.end(), uint8_t{120});
  return tensor;
}

Recipe ggml(const std::string& type, const std::string& dtype, int64_t blocks) {
  return {
      concat("ggml_dequantize/", type, "-", dtype, "-n", 32 * blocks), [=](Generator& generator) {
        const int64_t width = type == "mxfp4" ? 1 : 2;
        Tensor scales = width == 1 ? every_byte({blocks}) : generator.normal("F16", {blocks}, -5);
        if (width == 2) generator.add_special_values(scales, 4);
        Tensor data = generator.bytes("U8", {blocks * (width + 16)});
        for (int64_t i = 0; i < blocks * width; ++i) {
          data.bytes[i / width * (width + 16) + i % width] = scales.bytes[i];
        }
        return Case{{{"type", type}, {"dtype", dtype}}, {{"blocks", std::move(data)}}};
      }};
}

Recipe ggml_integers(const GgmlIntegers& kind, const std::string& dtype, int64_t count) {
  const std::string type(kind.name);
  return {concat("ggml_dequantize/", type, "-", dtype, "-n", count), [=](Generator& generator) {
            return Case{{{"type", type}, {"dtype", dtype}},
                        {{"blocks", make_ggml_integers(generator, kind, 1, count, 4)}}};
          }};
}

Recipe mxfp4(const std::string& dtype, int64_t matrices, int64_t rows, int64_t columns,
             bool transpose) {
  return {concat("mxfp4_dequantize/", dtype, "-", matrices, "x", rows, "x", columns,
                 transpose ? "-transposed" : ""),
          [=](Generator& generator) {
            return Case{{{"dtype", dtype}, {"transpose", transpose ? "1" : "0"}},
                        {{"blocks", generator.bytes("U8", {matrices, rows, columns / 32, 16})},
                         {"scales", every_byte({matrices, rows, columns / 32})}}};
          }};
}

Recipe nvfp4(const std::string& scaling, const std::string& dtype, int64_t blocks,
             uint32_t scale_bits, const std::string& suffix = "") {
  return {concat("nvfp4_dequantize/", scaling, "-", dtype, "-n", 16 * blocks, suffix),
          [=](Generator& generator) {
            return Case{{{"scaling", scaling}, {"dtype", dtype}},
                        {{"codes", generator.bytes("U8", {blocks * 8})},
                         {"scales", every_byte({blocks})},
                         {"tensor_scale", Tensor::of<uint32_t>("F32", {1}, {scale_bits})}}};
          }};
}

constexpr uint32_t kSmallScale = 0x3a9d4952;
constexpr uint32_t kLargeScale = 0x4626d3b7;

}  // namespace

const GgmlIntegers* ggml_integers_named(const std::string& name) {
  const auto* found = std::ranges::find(kGgmlIntegers, lower_case(name), &GgmlIntegers::name);
  return found == std::end(kGgmlIntegers) ? nullptr : found;
}

Tensor make_ggml_integers(Generator& generator, const GgmlIntegers& kind, int64_t rows,
                          int64_t columns, int64_t special_every) {
  const int64_t blocks = rows * columns / kind.values;
  Tensor data = generator.bytes("U8", {rows, columns / kind.values * kind.bytes});
  const auto draw_factors = [&](int place, int exponent) {
    Tensor factors = generator.normal("F16", {blocks}, exponent);
    if (special_every != 0) generator.add_special_values(factors, special_every);
    for (int64_t i = 0; i < 2 * blocks; ++i) {
      data.bytes[i / 2 * kind.bytes + place + i % 2] = factors.bytes[i];
    }
  };
  const bool is_q6_k = kind.type == ISOBIT_GGML_Q6_K;
  draw_factors(is_q6_k ? 208 : 0, -10);
  if (!is_q6_k && !kind.name.ends_with('0')) draw_factors(2, -7);
  return data;
}

std::vector<Recipe> ggml_conformance_cases() {
  std::vector<Recipe> cases;
  for (const char* type : {"q4_0", "iq4_nl", "mxfp4"}) {
    for (const char* dtype : kTypes) cases.push_back(ggml(type, dtype, 259));
    cases.push_back(range_of(ggml(type, "f16", 40), 24, 1211));
    cases.push_back(misaligned(range_of(ggml(type, "bf16", 9), 19, 277), 1));
  }
  cases.push_back(ggml("q4_0", "f32", 0));
  int turn = 0;
  for (const GgmlIntegers& kind : kGgmlIntegers) {
    cases.push_back(ggml_integers(kind, "f32", 33 * kind.values));
    const Recipe part = range_of(ggml_integers(kind, kTypes[1 + turn % 2], 2816), 267 - turn, 2811);
    cases.push_back(turn++ % 3 == 0 ? part : misaligned(part, 1));
  }
  return cases;
}

std::vector<Recipe> mxfp4_conformance_cases() {
  std::vector<Recipe> cases;
  for (const char* dtype : kTypes) {
    cases.push_back(mxfp4(dtype, 1, 87, 96, false));
    cases.push_back(mxfp4(dtype, 2, 264, 96, true));
  }
  cases.push_back(mxfp4("bf16", 3, 13, 128, true));
  cases.push_back(misaligned(mxfp4("f16", 2, 8, 32, true), 1));
  cases.push_back(mxfp4("bf16", 2, 0, 32, true));
  return cases;
}

std::vector<Recipe> nvfp4_conformance_cases() {
  std::vector<Recipe> cases;
  for (const char* dtype : kTypes) {
    cases.push_back(nvfp4("multiply", dtype, 515, kSmallScale));
    cases.push_back(nvfp4("divide", dtype, 515, kLargeScale));
  }
  for (const char* scaling : {"multiply", "divide"}) {
    cases.push_back(nvfp4(scaling, "f32", 256, 0x00012345, "-subnormal"));
    cases.push_back(nvfp4(scaling, "f32", 256, 0x7e812345, "-huge"));
    cases.push_back(nvfp4(scaling, "bf16", 256, 0x80000000, "-zero"));
  }
  cases.push_back(range_of(nvfp4("divide", "f16", 99, kLargeScale), 40, 1501));
  cases.push_back(misaligned(range_of(nvfp4("multiply", "bf16", 33, kSmallScale), 7, 520), 3));
  cases.push_back(nvfp4("divide", "f32", 0, kLargeScale));
  return cases;
}

// The size of a 14336 x 4096 weight, and four of gpt-oss's experts.
std::vector<Workload> ggml_workloads() {
  return {{ggml("q4_0", "bf16", 14336 * 128), kBenchAndTune},
          {ggml("mxfp4", "bf16", 14336 * 128)},
          {ggml_integers(*ggml_integers_named("q4_k"), "bf16", 14336 * 4096)},
          {ggml_integers(*ggml_integers_named("q6_k"), "bf16", 14336 * 4096)}};
}

std::vector<Workload> mxfp4_workloads() {
  return {{mxfp4("bf16", 4, 5760, 2880, false), kBenchAndTune},
          {mxfp4("bf16", 4, 5760, 2880, true), kBenchAndTune}};
}

std::vector<Workload> nvfp4_workloads() {
  return {{nvfp4("divide", "bf16", 14336 * 256, kLargeScale), kBenchAndTune},
          {nvfp4("multiply", "bf16", 14336 * 256, kSmallScale)}};
}

}  // namespace isobit::tools
