// `isobit quantize`. check_with_transformers.py loads its output for real.
#include <algorithm>
#include <regex>
#include <utility>

#include "isobit/checkpoint/fixture.h"
#include "operators/quantize/adapters.h"
#include "ops/quantize/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {
namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using tools::Json;
using tools::Tensor;
using tools::Tensors;

Tensor transpose(const Tensor& matrix) {
  Tensor result = Tensor::make(matrix.type, {matrix.shape[1], matrix.shape[0]});
  for (int64_t i = 0; i < matrix.count(); ++i) {
    result.as<uint16_t>()[i % matrix.shape[1] * matrix.shape[0] + i / matrix.shape[1]] =
        matrix.as<uint16_t>()[i];
  }
  return result;
}

class CheckpointQuantize : public CheckpointTest {
 protected:
  void add_matrices(const Names& layers) {
    for (const std::string& layer : layers) {
      tensors_[layer + ".weight"] = random_.normal("BF16", {8, 16});
    }
  }

  [[nodiscard]] Outcome quantize(Names options = {"--type", "nf4"}) const {
    options.insert(options.begin(), {"quantize", input_, "-o", output_});
    return run_isobit(options);
  }

  [[nodiscard]] Names quantized_layers() const {
    Names layers;
    for (const auto& [name, tensor] : output_tensors()) {
      if (name.ends_with(".weight.absmax")) layers.push_back(name.substr(0, name.size() - 14));
    }
    return layers;
  }

  [[nodiscard]] Json settings() const {
    return tools::read_json_object(output_ / "config.json").at("quantization_config");
  }

  // transformers' should_convert_module, for a layer's name in the loaded model.
  [[nodiscard]] bool is_listed(const std::string& layer) const {
    const Names entries = settings().at("llm_int8_skip_modules");
    return std::ranges::any_of(entries, [&](const std::string& entry) {
      return layer.ends_with(entry) ||
             std::regex_search(layer, std::regex(entry), std::regex_constants::match_continuous);
    });
  }

  // `made` is what the operator gives for the whole weight.
  void expect_layer(const std::string& name, const std::string& type, const Tensors& made,
                    Json state) const {
    const Tensors stored = output_tensors();
    EXPECT_EQ(stored.at(name).shape, (tools::Shape{made.at("codes").count(), 1}));
    EXPECT_TRUE(stored.at(name).bytes == made.at("codes").bytes);
    const bool nested = made.contains("nested_offset");
    EXPECT_TRUE(stored.at(name + ".absmax") == made.at(nested ? "absmax_code" : "absmax"));
    EXPECT_EQ(stored.contains(name + ".nested_absmax"), nested);
    state["quant_type"] = type;
    if (nested) {
      EXPECT_EQ(stored.at(name + ".nested_absmax"), made.at("nested_absmax"));
      EXPECT_EQ(stored.at(name + ".nested_quant_map"), tools::dynamic_table());
      state.update({{"nested_blocksize", 256},
                    {"nested_dtype", "float32"},
                    {"nested_offset", made.at("nested_offset").as<float>()[0]}});
    }
    EXPECT_EQ(Json::parse(stored.at(name + ".quant_state.bitsandbytes__" + type).bytes), state);
  }
};

TEST_F(CheckpointQuantize, WritesTheModelsTensorsAndTheSameBytesOnEveryBackEnd) {
  const Tensor weight = tensors_["fc.weight"] = random_.normal("F16", {77, 131});
  tensors_["fc.bias"] = random_.normal("F16", {77});
  save();
  put("config.json", R"({"model_type": "llama"})");
  put("tokenizer.json", "{}");
  const Names options{"--type", "fp4", "--block-size", "32", "--nested", "--force", "--backend"};
  std::string first;
  for (const char* backend : {"cpu", "sim32", "sim64", "auto"}) {
    Names words = options;
    words.emplace_back(backend);
    const Outcome outcome = quantize(words);
    ASSERT_TRUE(contains(outcome.out, "1 tensors quantized, 1 copied")) << outcome.err;
    const std::string bytes = tools::read_text(output_ / "model.safetensors");
    if (first.empty()) first = bytes;
    EXPECT_TRUE(bytes == first) << backend;
  }
  expect_layer(
      "fc.weight", "fp4",
      quantize_model(
          {{{"table", "fp4"}, {"block_size", "32"}, {"nested_blocksize", "256"}}, {{"x", weight}}}),
      {{"blocksize", 32}, {"dtype", "float16"}, {"shape", weight.shape}});
  EXPECT_EQ(output_tensors().at("fc.bias"), tensors_["fc.bias"]);
  EXPECT_EQ(output_tensors().at("fc.weight.quant_map").as<uint32_t>()[8], 0);
  EXPECT_EQ(output_names(), (Names{"config.json", "model.safetensors", "tokenizer.json"}));
  EXPECT_EQ(settings().at("bnb_4bit_quant_type"), "fp4");
  EXPECT_EQ(settings().at("bnb_4bit_use_double_quant"), true);
  EXPECT_EQ(settings().at("bnb_4bit_compute_dtype"), "float16");
}

// The second piece starts within a row, and within a column.
TEST_F(CheckpointQuantize, ALayerInPiecesEqualsOneCallAndConv1dIsTransposed) {
  const Tensor weight = tensors_["h.0.mlp.fc.weight"] = random_.normal("BF16", {1403, 3001});
  tensors_["h.0.mlp.c_fc.weight"] = transpose(weight);
  save();
  put("config.json", R"({"model_type": "gpt2"})");
  ASSERT_EQ(quantize({"--type", "nf4", "--nested"}).code, 0);
  const Tensors whole =
      tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), {{{"op", "lut_quantize"},
                                                                 {"table", "nf4"},
                                                                 {"block_size", "64"},
                                                                 {"nested_blocksize", "256"}},
                                                                {{"x", weight}}});
  for (const char* name : {"h.0.mlp.fc.weight", "h.0.mlp.c_fc.weight"}) {
    expect_layer(name, "nf4", whole,
                 {{"blocksize", 64}, {"dtype", "bfloat16"}, {"shape", weight.shape}});
  }
}

TEST_F(CheckpointQuantize, ShardsStayAndDequantizeReadsThemBack) {
  // Two values a block, which NF4 holds exactly.
  const Tensor weight = Tensor::of<float>("F32", {2, 3}, {3, -3, 3, 3, -3, -3});
  tools::write_tensors(input_ / "a.safetensors", {{"h.0.attn.c_attn.weight", weight}}, {});
  tools::write_tensors(input_ / "b.safetensors", {{"wte.weight", weight}}, {});
  put("config.json", R"({"model_type": "gpt2"})");
  ASSERT_EQ(quantize().code, 0);
  const Json map = tools::read_json_object(output_ / "model.safetensors.index.json")["weight_map"];
  EXPECT_EQ(map.size(), 5);
  EXPECT_EQ(map.at("h.0.attn.c_attn.weight.absmax"), "a.safetensors");

  input_ = std::exchange(output_, scratch_ / "plain");
  expected_ = {{"h.0.attn.c_attn.weight", weight}, {"wte.weight", weight}};
  expect_converted();
  EXPECT_EQ(tools::read_json_object(output_ / "config.json"), Json({{"model_type", "gpt2"}}));
}

TEST_F(CheckpointQuantize, OnlyLinearLayersAreQuantizedAndTheConfigListsTheRest) {
  const Names linear{"model.layers.0.attention.output.dense", "model.layers.0.mlp.gate_proj",
                     "model.layers.1.mlp.shared_experts.up_proj", "model.project_in"};
  add_matrices(linear);
  add_matrices({"model.embed_tokens", "lm_head", "model.layers.0.q_norm", "model.layers.1.mlp.gate",
                "model.layers.1.mlp.experts.0.up_proj", "model.layers.0.pool.out_proj",
                "model.layers.0.DenseReluDense.wo", "classifier.0.dense"});
  tensors_["model.layers.0.pool.in_proj_weight"] = random_.normal("BF16", {8, 16});
  tensors_["model.layers.0.conv.weight"] = random_.normal("BF16", {8, 4, 4});
  tensors_["model.layers.0.wide.weight"] = Tensor::make("F64", {8, 16});
  save();
  put("config.json", "{}");
  EXPECT_TRUE(contains(quantize().err, "the routed experts stay as they are"));
  EXPECT_EQ(quantized_layers(), linear);
  const Names skipped = settings().at("llm_int8_skip_modules");
  for (const char* entry : {"lm_head", "mlp.gate", "model.layers.1.mlp.experts", "pool.out_proj",
                            "classifier.0.dense", "wide"}) {
    EXPECT_EQ(std::ranges::count(skipped, entry), 1) << entry;
  }
}

TEST_F(CheckpointQuantize, AHeadOfAnyNameIsKnownByTheEmbeddingsShape) {
  for (const std::string name : {"m.word_embeddings", "m.output_layer", "m.ff_out", "m.0.ff_up"}) {
    tensors_[name + ".weight"] = random_.normal("BF16", {64, 16});
  }
  tensors_["m.project.weight"] = random_.normal("BF16", {32, 16});
  save();
  put("config.json", "{}");
  ASSERT_EQ(quantize().code, 0);
  EXPECT_EQ(quantized_layers(), (Names{"m.0.ff_up", "m.project"}));
}

TEST_F(CheckpointQuantize, SkipLeavesMoreAlone) {
  add_matrices({"m.0.k", "m.0.q", "m.0.v", "m.1.k", "m.1.q", "m.1.v"});
  save();
  put("config.json", "{}");
  ASSERT_EQ(quantize({"--skip", "q", "--skip", "m.1.*", "--type", "nf4"}).code, 0);
  EXPECT_EQ(quantized_layers(), (Names{"m.0.k", "m.0.v"}));
  const Names skipped = settings().at("llm_int8_skip_modules");
  for (const char* entry : {"q", "m.1.k", "m.1.v"}) {
    EXPECT_EQ(std::ranges::count(skipped, entry), 1) << entry;
  }
}

TEST_F(CheckpointQuantize, ASkippedLayerIsListedUnderTheNameThatItIsLoadedBy) {
  std::map<std::string, std::string> loaded_as{
      {"multi_modal_projector.linear", "model.multi_modal_projector.linear"}};
  for (const std::string end : {"0.attn.q", "0.attn.q2", "1.attn.q", "10.attn.q", "1.mlp.c++"}) {
    loaded_as["language_model.model.layers." + end] = "model.language_model.layers." + end;
    loaded_as["vision_tower.vision_model.layers." + end] = "model.vision_tower.layers." + end;
  }
  for (const auto& names : loaded_as) add_matrices({names.first});
  save();
  put("config.json", "{}");
  for (const auto& [skip, count] : {std::pair{"layers.0.attn.q", 2},
                                    {"language_model.model.layers.1.attn.q", 1},
                                    {"vision_tower.*", 5},
                                    {"c++", 2},
                                    {"linear", 1}}) {
    ASSERT_EQ(quantize({"--type", "nf4", "--force", "--skip", skip}).code, 0);
    const Names quantized = quantized_layers();
    EXPECT_EQ(quantized.size() + count, loaded_as.size()) << skip;
    for (const auto& [stored, loaded] : loaded_as) {
      EXPECT_EQ(is_listed(loaded), std::ranges::count(quantized, stored) == 0) << skip << loaded;
    }
  }
  for (const char* tied : {"decoder", "lm_head.decoder", "cls.predictions.decoder"}) {
    EXPECT_TRUE(is_listed(tied)) << tied;
  }
  EXPECT_FALSE(is_listed("decoder.layers.0.fc1"));
}

TEST_F(CheckpointQuantize, WhatTransformersCouldNotLoadIsRefused) {
  add_matrices({"layer.0.query", "layer.1.query"});
  save();
  put("config.json", R"({"text_config": {"model_type": "falcon"}})");
  expect_refused({"cannot load", "'falcon'"}, [&] { return quantize(); });
  put("config.json", R"({"model_type": "vit"})");
  expect_refused({"'layer.0.query.weight'", "transformers renames"},
                 [&] { return quantize({"--type", "nf4", "--skip", "0.query"}); });
  EXPECT_EQ(quantize().code, 0);
}

TEST_F(CheckpointQuantize, BadInputIsRefusedAndLeavesNothing) {
  const auto refused = [&](const Names& parts, const Names& options = {"--type", "nf4"}) {
    save();
    expect_refused(parts, [&] { return quantize(options); });
  };
  add_matrices({"embed_tokens"});
  refused({"has no linear layer"});
  add_matrices({"a", "b"});
  refused({"--type is required"}, {});
  refused({"--block-size is 48"}, {"--type", "nf4", "--block-size", "48"});
  refused({"--skip 'c' matches no layer"}, {"--type", "nf4", "--skip", "c"});
  for (const uint16_t bits : {0xff80, 0x7fc0}) {
    tensors_["b.weight"].as<uint16_t>()[100] = bits;
    refused({"tensor 'b.weight'", "a NaN or an infinity"});
  }
  add_matrices({std::string(1024, 'n')});
  refused({"over the limit of 1024 bytes"});
  put("config.json", R"({"quantization_config": {"quant_method": "hqq"}})");
  refused({"config.json says that the model is already quantized"});
  add_four_bit("c.weight", {8, 16});
  refused({"tensor 'c.weight'", "already quantized"});
}

}  // namespace
}  // namespace isobit::test
