// Every setting, header mark and tensor beside a layer is understood, or named in a refusal.
#include "isobit/checkpoint/fixture.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

class CheckpointUnknowns : public CheckpointTest {
 protected:
  CheckpointUnknowns() {
    add_four_bit("a.weight", {16, 64});
    save();
  }

  void save_with(const tools::Metadata& metadata) const {
    tools::write_tensors(input_ / "model.safetensors", tensors_, metadata);
  }
};

TEST_F(CheckpointUnknowns, ASettingIsNamedWhereverItSits) {
  const std::string config = R"({"quant_method": "bitsandbytes", "online_shuffle": 32})";
  for (const auto& [file, text] : std::vector<std::pair<std::string, std::string>>{
           {"quantize_config.json", config},
           {"quant_config.json", config},
           {"hf_quant_config.json", config},
           {"quantization_config.json", config},
           {"config.json", R"({"compression_config": )" + config + "}"},
           {"config.json", R"({"a": {"b": [{"Quantization_Config": )" + config + "}]}}"},
           {"config.json", R"({"talker": {"any_name": )" + config + "}}"}}) {
    put(file, text);
    expect_refused({file + ": the setting ", "online_shuffle (32) is not supported"});
    expect_converted({"--assume-harmless", "online_shuffle"});
    if (file == "config.json") {
      EXPECT_FALSE(contains(tools::read_text(output_ / file), "quant_method"));
    } else {
      EXPECT_EQ(output_names(), std::vector<std::string>{"model.safetensors"});
    }
    std::filesystem::remove(input_ / file);
    std::filesystem::remove_all(output_);
  }
}

TEST_F(CheckpointUnknowns, EachMethodsOtherLayoutsAreNamed) {
  for (const auto& [config, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"("gptq")", "quantization_config is \"gptq\", not an object"},
           {R"({"quant_method": "aqlm"})", "'aqlm' is not supported"},
           {R"({"quant_method": 7})", "quant_method is 7"},
           {R"({"bits": 4, "dynamic": {"q": {"format": "gptq_v2"}}})", "dynamic.q.format"},
           {R"({"bits": 4, "pack_dtype": "int16"})", "pack_dtype is 'int16'"},
           {R"({"quant_method": "auto-round", "data_type": "mx_fp"})", "data_type is 'mx_fp'"},
           {R"({"quant_method": "fp8", "weight_scale_semantics": "inverse"})",
            "weight_scale_semantics"},
           {R"({"quant_method": "fp8", "weight_block_size": [128, 0]})",
            "not two positive numbers"},
           {R"({"config_groups": {}, "format": "marlin-24"})", "format is 'marlin-24'"},
           {R"({"config_groups": {"g": {"weights": {"type": "codebook"}}}})", "g.weights.type"},
           {R"({"config_groups": {"g": {"weights": {"num_bits": 16}}}})", "num_bits is 16"},
           {R"({"config_groups": {}, "transform_config": {"u": 1}})", "transform_config"},
           {R"({"sparsity_config": {"format": "sparse-24-bitmask"}})", "sparsity_config.format"},
           {R"({"quantization": {"quantized_layers": {"q": {"quant_algo": "W4A8_AWQ"}}}})",
            "'W4A8_AWQ'"},
           {R"({"quant_method": "quark", "algo_config": [{"name": "rotation"}]})", "'rotation'"},
           {R"({"quant_method": "quark", "export": {"weight_format": "fake_quantized"}})",
            "'fake_quantized'"},
           {R"({"quant_method": "quark", "global_quant_config": {"weight": [{"dtype": "fp4"}]}})",
            "one object"},
           {R"({"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4"}}})",
            "only as MXFP4"},
           {R"({"quant_method": "quark", "layer_quant_config":
               {"q": {"weight": {"qscheme": "per_channel", "ch_axis": 1}}}})",
            "ch_axis is 1"}}) {
    put("config.json", R"({"quantization_config": )" + config + "}");
    expect_refused({"config.json: ", cause});
  }
  put("config.json", R"({"checkpoint_format": "gptq_v2"})");
  expect_refused({"checkpoint_format is not supported outside quantization_config"});
}

TEST_F(CheckpointUnknowns, WhatSaysNothingOfTheWeightsPasses) {
  put("config.json",
      R"({"codec": {"quantization": {"codebooks": 8}}, "label2id": {"quantization": 3},
      "quantization_config": {"load_in_4bit": true, "new": null, "newer": [], "fast": false,
      "transformers_version": "5"}})");
  const tools::Metadata metadata{{"format", "pt"},
                                 {"title", "NF4 quantized"},
                                 {"quantized_by", "me"},
                                 {"quantization", "nf4"},
                                 {"scale_head.weight", "a.weight"}};
  save_with(metadata);
  expect_converted();
  EXPECT_EQ(tools::read_json_object(output_ / "config.json").dump(),
            R"({"codec":{"quantization":{"codebooks":8}},"label2id":{"quantization":3}})");
  EXPECT_EQ(tools::read_tensors(output_ / "model.safetensors").metadata, metadata);
  EXPECT_TRUE(contains(dequantize({"--force"}).err, "unknown setting fast, which is off"));
}

TEST_F(CheckpointUnknowns, HeaderMarksAreNamed) {
  for (const auto& [key, value, cause] :
       {std::tuple{"nibble_order", "high", "'nibble_order'"},
        {"format", "nvfp4-swizzled", "'format'"},
        {"config", R"({"quant_method": "svdquant"})", "'config'"},
        {"quantization_config", R"({"method": "svdquant"})", "'svdquant'"},
        {"_quantization_metadata", R"({"format_version": "2.0", "layers": {}})", "format_version"},
        {"_quantization_metadata", R"({"layers": {"a": {"format": "mxfp8"}}})", "'mxfp8'"},
        {"_quantization_metadata", R"({"layers": {"a": {"format": "nvfp4", "convrot": true}}})",
         "convrot"}}) {
    save_with({{key, value}});
    expect_refused({"model.safetensors: ", cause});
  }
}

TEST_F(CheckpointUnknowns, TensorsAreNamed) {
  for (const char* name : {"a.smooth", "a.lora_A.weight", "a.weight.offset",
                           "b.input_quantizer._amax", "mlp.hadamard_matrix"}) {
    add_plain(name, random_.normal("F32", {64}));
    save();
    expect_refused({std::string("tensor '") + name, "not supported"});
    expect_converted({"--assume-harmless", name});
    tensors_.erase(name);
    expected_.erase(name);
    std::filesystem::remove_all(output_);
  }
  tensors_["experts.w13"] = random_.bytes("I8", {2, 4, 4});
  tensors_["experts.w13_scale"] = random_.normal("F32", {2, 4});
  save();
  expect_refused({"tensor 'experts.w13'"});
}

TEST_F(CheckpointUnknowns, APackedWeightThatLostItsStateIsNamed) {
  tensors_["a.weight"].type = "BF16";
  tensors_["a.weight"].shape = {256, 1};
  tensors_["b.weight"] = tensors_["a.weight"];
  save();
  expect_refused({"tensor 'b.weight'"});
}

TEST_F(CheckpointUnknowns, TheCachesScalesAreDroppedOnlyIfTheConfigQuantizesIt) {
  add_plain("self_attn.k_scale", random_.normal("F32", {1}));
  save();
  expect_converted();
  put("hf_quant_config.json", R"({"quantization": {"kv_cache_quant_algo": "FP8"}})");
  expected_.erase("self_attn.k_scale");
  expect_converted();
}

TEST_F(CheckpointUnknowns, WhatQuantizeLeftBesideALayerIsKept) {
  tensors_ = {{"layers.0.up.weight", random_.normal("F16", {8, 64})},
              {"layers.0.up.gain", random_.normal("F16", {8})}};
  save_with({{"layout", "ours"}});
  put("config.json", "{}");
  ASSERT_EQ(run_isobit({"quantize", input_, "-o", scratch_ / "q", "--type", "nf4"}).code, 0);
  input_ = scratch_ / "q";
  ASSERT_EQ(dequantize().code, 0);
  EXPECT_EQ(output_tensors().at("layers.0.up.gain"), tensors_.at("layers.0.up.gain"));
}

TEST_F(CheckpointUnknowns, PicklesAndGgufAreExplained) {
  std::filesystem::remove(input_ / "model.safetensors");
  const Path folder = input_;
  for (const auto& [name, start, advice] : {std::tuple{"model.Q4_0.GGUF", "GGUF\2", "gguf_file="},
                                            {"pytorch_model.bin", "PK\3\4", "weights_only=True"},
                                            {"old.pt", "\x80\2\x8a\n", "PyTorch pickle"}}) {
    input_ = folder;
    put(name, start + std::string(20, 'x'));
    expect_refused({name, advice});
    input_ /= name;
    expect_refused({name, advice});
    std::filesystem::remove(input_);
  }
}

}  // namespace
}  // namespace isobit::test
