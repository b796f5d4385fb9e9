// FP8 and integer weights, against a model in doubles.
#include <cmath>

#include "checkpoint/formats.h"
#include "cpu/target.h"
#include "isobit/checkpoint/fixture.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Json;
using tools::Tensor;

struct Spec {
  std::string codes = "F8_E4M3";  // I32 is packed.
  int64_t rows = 37;
  int64_t columns = 200;
  int64_t block_rows = 1;
  int64_t block_columns = 200;
  std::string scales = "F32";
  std::string zeros;
  int bits = 8;
  bool act_order = false;
  bool pads_words = false;
  std::string out = "BF16";
  std::string scale_name = "weight_scale";
};

double fp8_value(const std::string& type, int byte) {
  const int fraction_bits = type == "F8_E4M3" ? 3 : 2;
  const int bias = type == "F8_E4M3" ? 7 : 15;
  const int fraction = byte % (1 << fraction_bits);
  const int exponent = byte % 128 >> fraction_bits;
  double value = std::ldexp(exponent == 0 ? 2 * fraction : fraction + (1 << fraction_bits),
                            exponent - bias - fraction_bits);
  if (exponent == 31) value = fraction == 0 ? INFINITY : NAN;
  if (byte % 128 == 127) value = NAN;
  return byte < 128 ? value : -value;
}

// Signed values, one bit at a time, along each row or down each column.
Tensor pack(const Tensor& values, const Spec& spec, bool down) {
  const auto position = [&](int64_t field) {
    const int per_word = 32 / spec.bits;
    return spec.pads_words ? field / per_word * 32 + field % per_word * spec.bits
                           : field * spec.bits;
  };
  tools::Shape shape = values.shape;
  int64_t& extent = shape[down ? 0 : 1];
  extent = (position(extent - 1) + spec.bits + 31) / 32;
  Tensor packed = Tensor::make("I32", shape);
  for (int64_t i = 0; i < values.count(); ++i) {
    const int64_t row = i / values.shape[1];
    const int64_t column = i % values.shape[1];
    const unsigned field = static_cast<int8_t>(values.bytes[i]) + (1 << (spec.bits - 1));
    for (int bit = 0; bit < spec.bits; ++bit) {
      const int64_t at = position(down ? row : column) + bit;
      packed.as<uint32_t>()[down ? at / 32 * shape[1] + column : row * shape[1] + at / 32] |=
          (field >> bit & 1) << at % 32;
    }
  }
  return packed;
}

class ScaledCheckpoint : public CheckpointTest {
 protected:
  // In place of any earlier one.
  void set_layer(const Spec& spec) {
    const tools::Shape shape{spec.rows, spec.columns};
    const tools::Shape grid{(spec.rows - 1) / spec.block_rows + 1,
                            (spec.columns - 1) / spec.block_columns + 1};
    const int64_t half = 1 << (spec.bits - 1);
    const bool fp8 = spec.codes[0] == 'F';
    const Tensor codes =
        fp8 ? random_.bytes(spec.codes, shape) : random_.integers("I8", shape, -half, half - 1);
    const Tensor zeros = spec.zeros.empty() ? Tensor::make("I8", grid)
                                            : random_.integers("I8", grid, -half, half - 1);
    const Tensor g_idx = random_.integers("I32", {spec.columns}, 0, grid[1] - 1);
    Tensor scales = random_.bytes(spec.scales, grid);
    std::vector<double> factors;
    if (tools::type_bits(spec.scales) == 8) {
      for (const int byte : scales.bytes)
        factors.push_back(byte == 255 ? NAN : std::ldexp(1., byte - 127));
    } else {
      scales = random_.normal(spec.scales, grid, -4);
      if (scales.count() > 20) random_.add_special_values(scales, 10);
      factors = values_of(scales);
    }
    std::vector<double> values;
    for (int64_t i = 0; i < spec.rows * spec.columns; ++i) {
      const int64_t k = i % spec.columns;
      const int64_t block = i / spec.columns / spec.block_rows * grid[1] +
                            (spec.act_order ? g_idx.as<int32_t>()[k] : k / spec.block_columns);
      const double code =
          fp8 ? fp8_value(spec.codes, codes.bytes[i])
              : static_cast<int8_t>(codes.bytes[i]) - static_cast<int8_t>(zeros.bytes[block]);
      values.push_back(round_f32(code * factors[block]));
    }
    expected_ = {{"p.weight", tensor_of(spec.out, shape, values)}};
    tensors_ = {{"p." + spec.scale_name, scales}};
    if (spec.codes == "I32") {
      tensors_["p.weight_packed"] = pack(codes, spec, false);
      tensors_["p.weight_shape"] = Tensor::of("I64", {2}, shape);
    } else {
      tensors_["p.weight"] = codes;
    }
    if (!spec.zeros.empty()) {
      tensors_["p.weight_zero_point"] = spec.zeros == "I32" ? pack(zeros, spec, true) : zeros;
    }
    if (spec.act_order) tensors_["p.weight_g_idx"] = g_idx;
    save();
  }

  void configure(const std::string& values) const {
    put("config.json", R"({"quantization_config": )" + values + "}");
  }

  void configure_groups(const std::vector<std::string>& weights) const {
    Json config{{"quant_method", "compressed-tensors"}};
    for (const std::string& one : weights)
      config["config_groups"][one]["weights"] = Json::parse(one);
    configure(config.dump());
  }

  // Through the library, with each build of the vector code.
  void expect_decoded(std::string_view format) const {
    const tools::Checkpoint checkpoint(input_);
    const tools::Layers layers = tools::find_layers(checkpoint);
    ASSERT_EQ(layers.converted.size(), 1);
    const tools::Conversion& layer = layers.converted[0];
    EXPECT_EQ(layer.format, format);
    EXPECT_EQ(layer.sources.size(), tensors_.size());
    const Tensor& wanted = expected_.at(layer.name);
    const simd::Target usual = simd::current_target();
    for (const simd::Target target : simd::supported_targets()) {
      simd::use_target(target);
      EXPECT_TRUE(tools::decode(context_, layer, tools::dtype_of(wanted.type)) == wanted)
          << format << " to " << wanted.type << " with " << simd::name_of(target);
    }
    simd::use_target(usual);
  }

  void expect_tensor_refused(const std::string& name, const std::optional<Tensor>& tensor,
                             const std::string& cause) {
    const tools::Tensors clean = tensors_;
    tensors_.erase(name);
    if (tensor) tensors_[name] = *tensor;
    save();
    expect_refused({cause});
    tensors_ = clean;
  }

  Context context_{{.backend = ISOBIT_BACKEND_CPU}};
};

TEST_F(ScaledCheckpoint, Fp8OfEveryTypeInPartialTiles) {
  configure(R"({"quant_method": "fp8", "weight_block_size": [16, 48], "scale_fmt": "ue8m0"})");
  for (const std::string codes : {"F8_E4M3", "F8_E5M2"}) {
    for (const char* scales : {"F32", "F16", "BF16", "F8_E8M0", "U8"}) {
      for (const char* out : {"F32", "F16", "BF16"}) {
        set_layer({.codes = codes,
                   .block_rows = 16,
                   .block_columns = 48,
                   .scales = scales,
                   .out = out,
                   .scale_name = "weight_scale_inv"});
        expect_decoded(codes == "F8_E4M3" ? "fp8-e4m3" : "fp8-e5m2");
      }
    }
  }
}

TEST_F(ScaledCheckpoint, Fp8ByTensorOrRowNeedsNoConfig) {
  for (const tools::Shape& shape : {tools::Shape{}, {1}, {37}, {37, 1}}) {
    set_layer({.block_rows = tools::element_count(shape) == 1 ? 37 : 1});
    tensors_["p.weight_scale"].shape = shape;
    tensors_["p.input_scale"] = random_.normal("F32", {});
    save();
    expect_converted({"--backend", "sim64"});
  }
}

TEST_F(ScaledCheckpoint, EachLibrarysWordsForFp8) {
  set_layer({.block_rows = 32, .block_columns = 32});
  configure_groups({R"({"type": "float", "strategy": "block", "block_structure": "32x32"})"});
  expect_decoded("fp8-e4m3");
  configure(R"({"quant_method": "quark", "global_quant_config":
      {"weight": {"dtype": "fp8_e4m3", "qscheme": "per_block", "block_size": [32, 32]}}})");
  expect_decoded("fp8-e4m3");
  tensors_["p.weight_scale"].shape = {2, 1, 7, 1};
  save();
  configure(R"({"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION",
      "quantized_layers": {"p": {"quant_algo": "FP8_PB_WO", "group_size": 32}}})");
  expect_decoded("fp8-e4m3");
  set_layer({.block_columns = 32, .scales = "U8"});
  for (const char* config : {R"({"quant_algo": "MXFP8"})", R"({"quant_method": "mxfp8"})"}) {
    configure(config);
    expect_decoded("fp8-e4m3");
  }
}

TEST_F(ScaledCheckpoint, PackedIntegersOfEveryWidthInBothPackings) {
  for (int bits = 1; bits <= 8; ++bits) {
    configure_groups(
        {R"({"symmetric": false, "group_size": 64, "num_bits": )" + std::to_string(bits) + "}"});
    for (const bool pads_words : {false, true}) {
      set_layer({.codes = "I32",
                 .rows = 13,
                 .columns = 2101,
                 .block_columns = 64,
                 .scales = "F16",
                 .zeros = "I32",
                 .bits = bits,
                 .pads_words = pads_words,
                 .out = "F16"});
      expect_decoded("packed-int" + std::to_string(bits));
    }
  }
}

TEST_F(ScaledCheckpoint, EveryStrategyOfIntegers) {
  for (const auto& [strategy, rows, columns] :
       {std::tuple{R"("strategy": "tensor")", 37, 200},
        {R"("strategy": "channel")", 1, 200},
        {R"("group_size": -1)", 1, 200},
        {R"("strategy": "group", "group_size": 20)", 1, 20},
        {R"("strategy": "block", "block_structure": [8, 64])", 8, 64}}) {
    configure_groups({R"({"num_bits": 4, )" + std::string(strategy) + "}"});
    for (const char* zeros : {"", "I8"}) {
      set_layer({"I32", 37, 200, rows, columns, "BF16", zeros, 4});
      expect_decoded("packed-int4");
      set_layer({"I8", 37, 200, rows, columns, "BF16", zeros});
      expect_decoded("int8");
    }
  }
}

TEST_F(ScaledCheckpoint, ActOrder) {
  configure_groups({R"({"num_bits": 4, "group_size": 32, "actorder": "group"})",
                    R"({"num_bits": 8, "group_size": 32})"});
  for (const char* zeros : {"", "I32"}) {
    set_layer({"I32", 9, 2080, 1, 32, "F16", zeros, 4, true});
    expect_decoded("packed-int4");
    set_layer({"I32", 9, 2080, 1, 32, "F32", zeros, 8, true});
    expect_decoded("packed-int8");
    set_layer({"I32", 9, 2080, 1, 32, "F32", zeros, 4, true, false, "F32"});
    expect_decoded("packed-int4");
  }
  expect_tensor_refused("p.weight_g_idx", {}, "weight_g_idx, which is missing");
  expect_tensor_refused("p.weight_g_idx", random_.integers("I32", {2080}, 65, 65), "entry 0 is 65");
  set_layer({"I32", 9, 64, 1, 32, "F16", "", 4});
  tensors_["p.weight_g_idx"] = random_.integers("I32", {64}, -1, -1);
  save();
  expect_decoded("packed-int4");
}

// A piece ends within a tile, and within a word of zero points.
TEST_F(ScaledCheckpoint, ALayerOfSeveralPieces) {
  context_ = Context({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1});
  configure_groups({R"({"num_bits": 3, "group_size": 128})",
                    R"({"type": "float", "strategy": "block", "block_structure": [128, 128]})"});
  set_layer({"I32", 270, 1024 + 128, 1, 128, "BF16", "I32", 3});
  expect_decoded("packed-int3");
  set_layer({"F8_E4M3", 270, 1024 + 128, 128, 128});
  expect_decoded("fp8-e4m3");
}

TEST_F(ScaledCheckpoint, WhatNothingSettlesIsRefused) {
  for (const Spec& spec : {Spec{.block_rows = 128, .block_columns = 128},
                           {.scale_name = "weight_scale_inv"},
                           {.codes = "I8"},
                           {.codes = "I32", .bits = 4}}) {
    set_layer(spec);
    expect_refused({"p.weight_scale", "no config gives blocks"});
  }
  set_layer({.rows = 200});
  expect_tensor_refused("p.weight_scale", random_.normal("F32", {200}), "no config gives blocks");
  set_layer({.codes = "I8", .block_columns = 128});
  configure_groups({R"({"group_size": 128})", R"({"group_size": 100})"});
  expect_refused({"more than one block size"});
  set_layer({.codes = "I32", .columns = 20, .bits = 3});
  configure_groups({R"({"num_bits": 3, "strategy": "channel"})"});
  expect_refused({"does not settle how its 3-bit fields are packed"});
}

TEST_F(ScaledCheckpoint, FaultsAreNamed) {
  configure_groups({R"({"num_bits": 4, "group_size": 40, "symmetric": false})"});
  set_layer({"I32", 37, 200, 1, 40, "F16", "I32", 4});
  expect_tensor_refused("p.weight_zero_point", {}, "weight_zero_point, which is missing");
  expect_tensor_refused("p.weight_zero_point", Tensor::make("I32", {37, 1}), "needs I32 [5, 5]");
  expect_tensor_refused("p.weight_shape", {}, "'p.weight_shape' is missing");
  expect_tensor_refused("p.weight_shape", Tensor::of<int64_t>("I64", {2}, {200, 37}), "disagrees");
  expect_tensor_refused("p.weight_scale", Tensor::make("F16", {5, 37}), "no config gives blocks");
  expect_tensor_refused("p.weight_scale", Tensor::make("U8", {37, 5}), "scales are F32");
  expect_tensor_refused("p.bias", Tensor::make("F16", {200}), "its weight has 37 rows");
  set_layer({});
  expect_tensor_refused("p.weight", Tensor::make("F8_E4M3", {2, 37, 100}), "not a matrix");
  expect_tensor_refused("p.weight", Tensor::make("F8_E4M3FNUZ", {37, 200}), "not supported");
  expect_tensor_refused("p.weight_zero_point", random_.bytes("F8_E4M3", {37, 1}),
                        "not supported for FP8");
  expect_tensor_refused("p.input_scale", Tensor::make("F32", {200}), "has no such tensor");
}

}  // namespace
}  // namespace isobit::test
