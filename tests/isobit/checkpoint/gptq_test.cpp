#include "harness/execute.h"
#include "isobit/checkpoint/fixture.h"
#include "operators/gptq/adapters.h"

namespace isobit::test {
namespace {

using tools::GptqSpec;
using tools::Tensor;

class GptqCheckpoint : public CheckpointTest {
 protected:
  // Its plain form is the operator's output for the whole layer, which tests/ops/gptq ties to a
  // model.
  void add_layer(const std::string& prefix, GptqSpec spec) {
    spec.layout = "nk";
    const tools::Case given = tools::make_gptq_case(random_, spec);
    tensors_.erase(prefix + ".g_idx");
    for (const auto& [name, tensor] : given.tensors) tensors_[prefix + "." + name] = tensor;
    expected_[prefix + ".weight"] =
        tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("out");
    save();
  }

  void expect_read_as(const std::string& format, const std::string& config) {
    SCOPED_TRACE(config);
    add_layer("p", {format, 4, 192, 32, 128});
    put("quantize_config.json", config);
    expect_converted();
  }

  // Replaces one tensor for the length of the check.
  void expect_tensor_refused(const std::string& name, const Tensor& tensor,
                             const std::vector<std::string>& parts) {
    const tools::Tensors clean = tensors_;
    tensors_[name] = tensor;
    save();
    expect_refused(parts);
    tensors_ = clean;
    save();
  }
};

TEST_F(GptqCheckpoint, NumbersInAnySpellingAndStaleBits) {
  expect_read_as("v1", R"({"bits": "4", "group_size": 128.0})");
  expect_read_as("v1", R"({"bits": 4.0, "group_size": "128"})");
  expect_read_as("v1", R"({"bits": 8, "group_size": 128})");
  expect_read_as("awq", R"({"group_size": 128, "version": "exllama"})");
}

TEST_F(GptqCheckpoint, ConfigsThatDisputeTheZerosAreReported) {
  put("config.json", R"({"llm_config": {"quantization_config": {"format": "gptq_v2"}}})");
  expect_read_as("v1", R"({"group_size": 128})");
  EXPECT_NE(dequantize({"--force"}).err.find("disagree on gptq_v2"), std::string::npos);
}

TEST_F(GptqCheckpoint, EverySpellingOfTheConfigIsRead) {
  expect_read_as("v1", R"({"bits": 4, "group_size": 128})");
  expect_read_as("v1",
                 R"({"wbits": 4, "q_group_size": 128, "method": "GPTQ", "version": "0.7.1"})");
  expect_read_as("v1", R"({"bits": null, "w_bit": 4, "group_size": 128, "checkpoint_format": null,
      "quant_method": null, "meta": null, "dynamic": null, "rotation": null, "unknown": [{}]})");
  expect_read_as("v1", R"({"group_size": 128, "meta": {"quantizer": ["optimum:1.24.0", 7]}})");
  expect_read_as("v2", R"({"group_size": 128, "checkpoint_format": "gptq_v2"})");
  expect_read_as("v2", R"({"group_size": 128, "checkpoint_format": null, "format": "GPTQ_V2"})");
  expect_read_as("v2", "\xef\xbb\xbf{\r\n\"GROUP_SIZE\": 128,\r\n\"version\": \"gptq_v2\"}\r\n");
  expect_read_as("v2", R"({"group_size": 128, "format": "gptq_v2",
      "meta": {"quantizer": ["gptqmodel:2.2.0"]}})");
  expect_read_as("v1-gptqmodel", R"({"group_size": 128, "meta": {"quantizer": "GPTQModel:1.0"}})");
  expect_read_as("v1-gptqmodel", R"({"group_size": 128, "format": "gptq",
      "meta": {"quantizer": ["optimum:1.24.0", "gptqmodel:2.2.0"]}})");
  expect_read_as("awq", R"({"w_bit": 4, "q_group_size": 128, "version": "GEMM"})");
  expect_read_as("awq", R"({"group_size": 128, "quant_method": "AWQ", "format": "gemm",
      "meta": {"quantizer": ["gptqmodel:5.0.0"]}})");
  expect_read_as("awq", R"({"group_size": 128, "version": "AWQLinearVersion.GEMM"})");
}

TEST_F(GptqCheckpoint, AutoRoundsPackingGivesTheZeroPoints) {
  for (const auto& [format, packing] :
       {std::pair{"v1", R"("sym": true)"},
        {"v1", R"("backend": "auto")"},
        {"v1", R"("backend": "auto_round:gptq:exllamav2")"},
        {"v1", R"("packing_format": "auto_round:auto_gptq", "backend": "auto_round")"},
        {"v2", R"("packing_format": "auto_round", "backend": "auto")"},
        {"v2", R"("backend": "auto_round:exllamav2")"},
        {"v2", R"("packing_format": "auto_round:gptqmodel")"},
        {"awq", R"("packing_format": "auto_round:auto_awq")"}}) {
    expect_read_as(format, R"({"quant_method": "auto-round", "group_size": 32,
        "extra_config": {"p": {"group_size": 128}}, )" +
                               std::string(packing) + "}");
  }
}

TEST_F(GptqCheckpoint, TheZeroPointsAreFoundInASubmodelOrAHeader) {
  add_layer("p", {"v2", 4, 64, 64, 32});
  const std::string v2 = R"({"text": {"quantization_config": {"checkpoint_format": "gptq_v2"}}})";
  put("config.json", R"({"a": {"quantization_config": {"bits": 4}}, "b": )" + v2 + "}");
  expect_refused({"the submodels a.* and b.text.* disagree"});
  put("config.json", R"({"thinker": )" + v2 + "}");
  expect_converted();
  put("config.json", "{}");
  tools::write_tensors(input_ / "model.safetensors", tensors_,
                       {{"gptq_checkpoint_format", "gptq_v2"}, {"gptq_desc_act", "False"}});
  expect_converted();
  EXPECT_EQ(tools::read_tensors(output_ / "model.safetensors").metadata.size(), 1);
}

TEST_F(GptqCheckpoint, ZeroPointsThatContradictTheirLabelAreReported) {
  add_layer("p", {"v1", 4, 256, 64, 32});
  const auto warns = [&](const char* label) {
    save();
    put("quantize_config.json", tools::Json{{"checkpoint_format", label}}.dump());
    const Outcome outcome = dequantize({"--force"});
    EXPECT_EQ(outcome.code, 0);
    return outcome.err.find("if the label is wrong") != std::string::npos;
  };
  EXPECT_FALSE(warns("gptq") || warns("gptq_v2"));
  // Symmetric and asymmetric zero points, as v2 stores them.
  for (const uint32_t word : {0x88888888U, 0x78697887U}) {
    std::ranges::fill(tensors_["p.qzeros"].as<uint32_t>(), word);
    EXPECT_TRUE(warns("gptq") && !warns("gptq_v2"));
    std::ranges::fill(tensors_["p.qzeros"].as<uint32_t>(), word - 0x11111111);
    EXPECT_TRUE(warns("gptq_v2") && !warns("gptq"));
  }
}

TEST_F(GptqCheckpoint, TheFirstConfigFoundGivesTheZeroPoints) {
  put("config.json", R"({"quantization_config": {"format": "gptq_v2"}})");
  add_layer("p", {"v2", 4, 64, 64, 32});
  expect_converted();
  put("quant_config.json", R"({"meta": {"quantizer": ["gptqmodel:2.2.0"]}})");
  add_layer("p", {"v1-gptqmodel", 4, 64, 64, 32});
  expect_converted();
  put("quantize_config.json", R"({"bits": 4})");
  add_layer("p", {"v1", 4, 64, 64, 32});
  expect_converted();
}

TEST_F(GptqCheckpoint, TheUserCanOverrideTheZeroPoints) {
  put("quantize_config.json", R"({"format": "gptq", "meta": {"quantizer": "gptqmodel:2.2.0"}})");
  for (const char* format : {"v1", "v2"}) {
    add_layer("p", {format, 2, 64, 64, 32});
    expect_converted({"--gptq-zeros", format});
  }
  put("quantize_config.json", R"({"format": "gptq_v2"})");
  add_layer("p", {"v1-gptqmodel", 2, 64, 64, 32});
  expect_converted({"--gptq-zeros", "v1-gptqmodel"});
  EXPECT_EQ(dequantize({"--force", "--gptq-zeros", "v3"}).code, 2);
}

TEST_F(GptqCheckpoint, ShapesAloneSettleMixedLayers) {
  add_plain("a.bias", random_.normal("F16", {32}));
  add_layer("a", {"v1", 2, 96, 32, 32});
  add_layer("b", {"v1", 3, 160, 32, 48, GptqSpec::kActOrder, "nk", "bf16", "BF16"});
  add_layer("c", {"v1", 8, 36, 12, -1, GptqSpec::kNone, "nk", "f32", "F32"});
  add_layer("d", {"v1", 4, 200, 8, 128, GptqSpec::kSequential});
  add_layer("e", {"awq", 4, 384, 72, 96});
  for (const char* backend : {"cpu", "sim64"}) expect_converted({"--backend", backend});
}

TEST_F(GptqCheckpoint, ShapesSettleContradictionsAndDynamicOverrides) {
  add_layer("a", {"v1", 4, 160, 32, 64});
  add_layer("b", {"v1", 3, 128, 32, 32, GptqSpec::kActOrder});
  put("quantize_config.json", R"({"bits": 8, "group_size": 128})");
  put("config.json", R"({"quantization_config": {"bits": 4, "group_size": 64}})");
  expect_converted();

  add_layer("c", {"v1", 2, 112, 32, 32});
  put("quantize_config.json", R"({"bits": 8, "group_size": 128,
      "dynamic": {"+:(?i)C": {"bits": 2, "group_size": 32}, "-:.*norm": {}, "-:x": false}})");
  expect_converted();
}

TEST_F(GptqCheckpoint, AGroupSizeThatNothingSettlesIsRefused) {
  add_layer("p", {"v1", 4, 192, 32, 128});
  expect_refused({"model.safetensors", "p.scales", "does not settle the group size"});
  put("quantize_config.json", R"({"group_size": 128, "dynamic": {"q": {"group_size": 96}}})");
  expect_refused({"p.scales", "more than one group size"});
}

TEST_F(GptqCheckpoint, ALayerOfSeveralSlabsAndPiecesIsWhole) {
  add_layer("p", {"v1", 3, 2048, 2336, 128, GptqSpec::kActOrder});
  // Groups of one row make the stored form large for few elements.
  add_layer("q", {"awq", 4, 2048, 3304, 1, GptqSpec::kNone, "nk", "f32", "F32"});
  add_layer("r", {"v1", 8, 2048, 2852, 1, GptqSpec::kNone, "nk", "f32", "F32"});
  expect_converted();
}

TEST_F(GptqCheckpoint, AGroupOutOfRangeIsRefused) {
  add_layer("p", {"v1", 4, 64, 32, 32, GptqSpec::kActOrder});
  for (const int32_t bad : {2, -1}) {
    Tensor g_idx = tensors_.at("p.g_idx");
    g_idx.as<int32_t>()[63] = bad;
    expect_tensor_refused("p.g_idx", g_idx,
                          {"model.safetensors", "p.g_idx", "entry 63 is " + std::to_string(bad)});
  }
}

TEST_F(GptqCheckpoint, ShapesAndTypesThatDisagreeAreRefused) {
  add_layer("p", {"v1", 4, 64, 32, 32, GptqSpec::kActOrder});
  const auto refuse = [&](const std::string& name, const char* type, const tools::Shape& shape,
                          const char* cause) {
    expect_tensor_refused(name, Tensor::make(type, shape), {"model.safetensors", name, cause});
  };
  refuse("p.g_idx", "I32", {63}, "needs I32 [64]");
  refuse("p.g_idx", "F32", {64}, "needs I32 [64]");
  refuse("p.qweight", "I32", {8, 24}, "disagrees");
  refuse("p.qweight", "I32", {256}, "need a matrix");
  refuse("p.qweight", "I16", {16, 32}, "need a matrix of I32");
  refuse("p.qzeros", "I32", {3, 4}, "disagrees");
  refuse("p.qzeros", "I32", {2, 5}, "each supported width");
  refuse("p.scales", "F16", {1, 32}, "disagrees");
  refuse("p.scales", "F16", {2, 0}, "need a matrix");
  refuse("p.scales", "I32", {2, 32}, "need a matrix of F16");
  expect_tensor_refused("p.qzeros", Tensor::make("I32", {2, 3}), {"p.qweight", "3-bit rows"});

  add_layer("p", {"v1", 4, 64, 32, 32});
  put("quantize_config.json", R"({"bits": 4, "group_size": 32})");
  refuse("p.qzeros", "I32", {2, 2}, "means 2 bits");
}

TEST_F(GptqCheckpoint, AMissingCompanionIsRefused) {
  put("quantize_config.json", R"({"desc_act": true})");
  for (const char* name : {"p.qzeros", "p.scales", "p.g_idx", "p.qweight"}) {
    add_layer("p", {"v1", 4, 64, 32, 32, GptqSpec::kActOrder});
    tensors_.erase(name);
    save();
    expect_refused({"model.safetensors", "companion tensor", "missing"});
  }
  add_layer("p", {"v1", 4, 64, 32, 32});
  put("quantize_config.json", R"({"desc_act": true, "static_groups": true})");
  expect_converted();
}

TEST_F(GptqCheckpoint, OtherLayoutsAreRefusedByName) {
  add_layer("p", {"v1", 4, 64, 32, 32});
  for (const auto& [config, cause] : std::map<std::string, std::string>{
           {R"({"checkpoint_format": "marlin"})", "'marlin' is not supported"},
           {R"({"checkpoint_format": 2})", "checkpoint_format '2' is not supported"},
           {R"({"checkpoint_format": " gptq_v2"})", "' gptq_v2' is not supported"},
           {R"({"checkpoint_format": ["gptq_v2"]})", "is not supported"},
           {R"({"checkpoint_format": ""})", "'' is not supported"},
           {R"({"version": 2})", "version '2' is not supported"},
           {R"({"quant_method": "awq", "backend": "llm-awq"})", "llm-awq"},
           {R"({"quant_method": "auto-round", "packing_format": "auto_round:fp8"})",
            "'auto_round:fp8'"},
           {R"({"is_marlin_format": true})", "Marlin layout is not supported"},
           {R"({"format": "gptq_p"})", "'gptq_p' is not supported"},
           {R"({"quant_method": "awq", "version": "GEMV"})", "'gemv' is not supported"},
           {R"({"rotation": "hadamard"})", "'hadamard' is not supported"},
           {R"({"quant_method": "awq"})", "says AWQ"},
           {R"({"group_size": "many"})", "group_size is"}}) {
    put("quantize_config.json", config);
    expect_refused({"quantize_config.json", cause});
  }
}

TEST_F(GptqCheckpoint, OtherLayoutsAreRefusedByTheirTensors) {
  add_layer("p", {"awq", 4, 64, 32, 32});
  expect_tensor_refused("p.theta", Tensor::make("F16", {8}), {"p.theta", "not supported"});
  expect_tensor_refused("p.g_idx", Tensor::make("I32", {64}), {"p.g_idx", "act-order"});
  tensors_.clear();
  add_layer("embed_tokens", {"v1", 4, 64, 32, 32});
  expect_refused({"embed_tokens.qweight", "stored by column"});
  // AWQ's GEMV form of 1024 inputs and 32 outputs, and then Marlin's.
  tensors_ = {{"p.qweight", Tensor::make("I32", {32, 128})},
              {"p.qzeros", Tensor::make("I32", {32, 1})}};
  expect_tensor_refused("p.scales", Tensor::make("F16", {32, 8}), {"p.qweight", "not supported"});
  tensors_ = {{"p.s", Tensor::make("F16", {8, 32})}};
  expect_tensor_refused("p.B", Tensor::make("I32", {64, 64}), {"p.B", "not supported"});
}

}  // namespace
}  // namespace isobit::test
