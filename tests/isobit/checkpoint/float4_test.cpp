#include "harness/execute.h"
#include "isobit/checkpoint/fixture.h"
#include "ops/lut/model.h"

namespace isobit::test {
namespace {

using tools::Tensor;

class Float4Checkpoint : public CheckpointTest {
 protected:
  void add_experts(const std::string& name, const tools::Shape& groups) {
    const tools::Case given{{{"dtype", "bf16"}, {"transpose", "1"}},
                            {{"blocks", random_.bytes("U8", {groups[0], groups[1], groups[2], 16})},
                             {"scales", random_.bytes("U8", groups)}}};
    tensors_[name + "_blocks"] = given.tensor("blocks");
    tensors_[name + "_scales"] = given.tensor("scales");
    expected_[name] = mxfp4_model(given).at("out");
  }

  void add_nvfp4(const std::string& prefix, bool model_opt, int64_t rows = 5, int64_t blocks = 3) {
    const tools::Case given{{{"dtype", "bf16"}, {"scaling", model_opt ? "multiply" : "divide"}},
                            {{"codes", random_.bytes("U8", {rows, 8 * blocks})},
                             {"scales", random_.bytes("F8_E4M3", {rows, blocks})},
                             {"tensor_scale", random_.normal("F32", {})}}};
    tensors_[prefix + (model_opt ? ".weight" : ".weight_packed")] = given.tensor("codes");
    tensors_[prefix + ".weight_scale"] = given.tensor("scales");
    tensors_[prefix + (model_opt ? ".weight_scale_2" : ".weight_global_scale")] =
        given.tensor("tensor_scale");
    tensors_[prefix + (model_opt ? ".input_scale" : ".input_global_scale")] =
        random_.normal("F32", {1});
    expected_[prefix + ".weight"] = nvfp4_model(given).at("out");
    expected_[prefix + ".weight"].shape = {rows, 16 * blocks};
  }
};

TEST_F(Float4Checkpoint, EachKindOfLayer) {
  add_experts("experts.down_proj", {3, 24, 5});
  add_nvfp4("a", true);
  add_nvfp4("b", false);
  save();
  put("hf_quant_config.json", R"({"quantization": {"quant_algo": "NVFP4"}})");
  for (const char* backend : {"auto", "sim32"}) expect_converted({"--backend", backend});
  EXPECT_EQ(output_names(), std::vector<std::string>{"model.safetensors"});
}

TEST_F(Float4Checkpoint, Mxfp4UnderModelOptsNamesNeedsAConfig) {
  const tools::Case given{
      {{"dtype", "bf16"}},
      {{"blocks", random_.bytes("U8", {1, 5, 2, 16})}, {"scales", random_.bytes("U8", {1, 5, 2})}}};
  tensors_ = {{"p.weight", given.tensor("blocks")}, {"p.weight_scale", given.tensor("scales")}};
  expected_["p.weight"] = mxfp4_model(given).at("out");
  tensors_["p.weight"].shape = {5, 32};
  tensors_["p.weight_scale"].shape = {5, 2};
  expected_["p.weight"].shape = {5, 64};
  save();
  expect_refused({"'p.weight_scale_2' is missing"});
  for (const char* config : {R"({"quant_algo": "MXFP4"})",
                             R"({"quant_method": "quark", "global_quant_config": {"weight":
      {"dtype": "fp4", "qscheme": "per_group", "group_size": 32, "scale_format": "e8m0"}}})"}) {
    put("quant_config.json", config);
    expect_converted();
  }
}

TEST_F(Float4Checkpoint, ComfyUisNibblesAndTiles) {
  add_nvfp4("model.p", true, 144, 5);
  for (uint8_t& byte : tensors_["model.p.weight"].bytes) byte = byte % 16 * 16 + byte / 16;
  Tensor tiles = random_.bytes("F8_E4M3", {256, 8});
  for (int n = 0; n < 144; ++n) {
    for (int j = 0; j < 5; ++j) {
      tiles.bytes[(n / 128 * 2 + j / 4) * 512 + n % 32 * 16 + n % 128 / 32 * 4 + j % 4] =
          tensors_["model.p.weight_scale"].bytes[n * 5 + j];
    }
  }
  tensors_["model.p.weight_scale"] = tiles;
  const auto save_marked = [&](const std::string& layer, tools::Metadata metadata = {}) {
    metadata["_quantization_metadata"] = R"({"layers": {")" + layer + R"(": {"format": "nvfp4"}}})";
    tools::write_tensors(input_ / "model.safetensors", tensors_, metadata);
  };
  save_marked("q");
  expect_refused({"do not give this layer as nvfp4"});
  save_marked("p", {{"quantization_config", R"({"quant_algo": "NVFP4"})"}});
  expect_refused({"whether its scales are swizzled"});
  save_marked("p");
  for (const char* backend : {"cpu", "sim64"}) expect_converted({"--backend", backend});
  EXPECT_EQ(tools::read_tensors(output_ / "model.safetensors").metadata.size(), 1);
  tensors_["model.p.comfy_quant"] = text_tensor(R"({"format": "nvfp4"})");
  save();
  expect_converted();
}

// The stored results are compressed-tensors' own: see make_float4_reference.py.
TEST_F(Float4Checkpoint, MatchesCompressedTensors) {
  const Path folder = source_root() / "tests/isobit/checkpoint";
  input_ = folder / "float4.safetensors";
  expected_ = tools::read_tensors(folder / "float4.expect.safetensors").tensors;
  for (const char* backend : {"auto", "sim64"}) expect_converted({"--backend", backend});
}

// Too large for the model, so the operator's result on the whole expert stands in for it.
TEST_F(Float4Checkpoint, AnExpertOfSeveralPieces) {
  const tools::Case given{{{"op", "mxfp4_dequantize"}, {"dtype", "bf16"}, {"transpose", "1"}},
                          {{"blocks", random_.bytes("U8", {1, 1100, 1000, 16})},
                           {"scales", random_.bytes("U8", {1, 1100, 1000})}}};
  tensors_ = {{"w_blocks", given.tensor("blocks")}, {"w_scales", given.tensor("scales")}};
  expected_["w"] = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("out");
  save();
  expect_converted();
}

TEST_F(Float4Checkpoint, FaultsAreNamed) {
  add_experts("e", {1, 8, 2});
  add_nvfp4("a", true);
  const auto expect_without = [&](const std::string& name, const Tensor* replacement,
                                  const char* cause) {
    const tools::Tensors original = tensors_;
    tensors_.erase(name);
    if (replacement != nullptr) tensors_[name] = *replacement;
    save();
    expect_refused({"model.safetensors: tensor '", name, cause});
    tensors_ = original;
  };
  const Tensor wrong = random_.bytes("U8", {1, 8, 3});
  expect_without("e_scales", nullptr, "is missing");
  expect_without("e_blocks", &wrong, "[experts, rows, groups, 16]");
  expect_without("e_scales", &wrong, "needs U8 [1, 8, 2]");
  expect_without("a.weight_scale_2", nullptr, "is missing");
  expect_without("a.weight_scale", &wrong, "needs F8_E4M3 [5, 3]");
  expect_without("a.pre_quant_scale", &wrong, "not supported");
}

}  // namespace
}  // namespace isobit::test
