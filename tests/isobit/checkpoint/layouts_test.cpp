// Checkpoints as they come, which must all give the same result as a clean one.
#include "isobit/checkpoint/fixture.h"
#include "ops/lut/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace {
namespace fs = std::filesystem;
using tools::Json;
using Names = std::vector<std::string>;

class CheckpointLayouts : public CheckpointTest {
 protected:
  CheckpointLayouts() {
    add_four_bit("a.weight", {33, 7}, {.table = "fp4", .dtype = "f16"});
    add_four_bit("b.weight", {40, 64}, {.nested_block_size = 8});
    add_plain("norm.weight", random_.bytes("F32", {5}));
    add_plain("positions", random_.bytes("I64", {3}));
  }
};

TEST_F(CheckpointLayouts, TheSampleGivesWhatBitsandbytesGave) {
  input_ = source_root() / "tools/isobit/sample";
  expected_ =
      tools::read_tensors(source_root() / "tests/isobit/checkpoint/sample.expect.safetensors")
          .tensors;
  for (const char* backend : {"auto", "cpu", "sim64"}) expect_converted({"--backend", backend});

  const Json index = tools::read_json_object(output_ / "model.safetensors.index.json");
  size_t bytes = 0;
  for (const auto& [name, tensor] : expected_) {
    const std::string shard = index["weight_map"][name];
    EXPECT_TRUE(tools::read_tensors(output_ / shard).tensors.contains(name));
    bytes += tensor.bytes.size();
  }
  EXPECT_EQ(index["weight_map"].size(), expected_.size());
  EXPECT_EQ(index["metadata"]["total_size"], bytes);
}

TEST_F(CheckpointLayouts, SideFilesAreCopiedAndTheConfigIsRewritten) {
  save();
  put("config.json",
      "\xEF\xBB\xBF{\r\n\"torch_dtype\": \"float16\", \"limit\": [0.0, Infinity],\r\n"
      "\"quantization_config\": {\"Quant_Method\": \"BitsAndBytes\"}}\r\n");
  put("tokenizer.json", "not even JSON\r\n");
  put("nested/notes é.txt", "kept");
  put(".git/HEAD", "not kept");
  put("pytorch_model.bin", "still quantized");
  const Outcome outcome = dequantize({"--dtype", "f32"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.err, "left out pytorch_model.bin"));
  EXPECT_EQ(output_names(),
            (Names{"config.json", "model.safetensors", "nested", "tokenizer.json"}));
  EXPECT_EQ(tools::read_text(output_ / "tokenizer.json"), "not even JSON\r\n");
  EXPECT_EQ(tools::read_text(output_ / "nested/notes é.txt"), "kept");
  EXPECT_EQ(tools::read_text(output_ / "config.json"),
            "{\n  \"limit\": [\n    0.0,\n    Infinity\n  ],\n  \"torch_dtype\": \"float32\"\n}\n");
  EXPECT_EQ(output_tensors().at("a.weight").type, "F32");
  EXPECT_EQ(output_tensors().at("positions"), expected_.at("positions"));
  EXPECT_EQ(tools::read_tensors(output_ / "model.safetensors").metadata.at("format"), "pt");
}

TEST_F(CheckpointLayouts, OneFileOfAnyName) {
  tools::write_tensors(input_ / "weights-4bit.safetensors", tensors_, {});
  expect_converted();
  put("unrelated.txt", "");
  input_ /= "weights-4bit.safetensors";
  expect_converted();
  EXPECT_EQ(output_names(), Names{"model.safetensors"});
}

TEST_F(CheckpointLayouts, EveryTensorInAShardOfItsOwn) {
  Json index;
  for (const auto& [name, tensor] : tensors_) {
    tools::write_tensors(input_ / (name + ".safetensors"), {{name, tensor}}, {});
    index["weight_map"][name] = name + ".safetensors";
  }
  expect_converted();
  put("model.safetensors.index.json", "\xEF\xBB\xBF" + index.dump());
  expect_converted();
  EXPECT_EQ(output_names().size(), expected_.size() + 1);
}

TEST_F(CheckpointLayouts, AHuggingFaceCacheOfLinks) {
  fs::create_directories(input_ / "blobs");
  fs::create_directories(input_ / "snapshots/abc");
  tools::write_tensors(input_ / "blobs/1", tensors_, {});
  put("blobs/2", "words");
  fs::create_symlink("../../blobs/1", input_ / "snapshots/abc/model.safetensors");
  fs::create_symlink("../../blobs/2", input_ / "snapshots/abc/vocab.txt");
  expect_converted();
  fs::create_directories(input_ / "snapshots/older");
  fs::remove_all(output_);
  expect_refused({"name one of its snapshots"});
  put("refs/main", "abc");
  expect_converted();
  input_ /= "snapshots/abc/";
  expect_converted();
  EXPECT_FALSE(fs::is_symlink(output_ / "vocab.txt"));
  EXPECT_EQ(tools::read_text(output_ / "vocab.txt"), "words");
}

TEST_F(CheckpointLayouts, UnalignedOffsets) {
  Json header;
  std::string data;
  for (const auto& [name, tensor] : tensors_) {
    if (data.size() % 2 == 0) data += '?';
    header[name] = {{"dtype", tensor.type},
                    {"shape", tensor.shape},
                    {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data.append(tensor.bytes.begin(), tensor.bytes.end());
  }
  put("model.safetensors", raw_safetensors(header.dump(), data));
  expect_converted();
}

TEST_F(CheckpointLayouts, ANewOutputInsideTheInputIsNotCopiedIntoItself) {
  save();
  output_ = input_ / "plain";
  expect_converted();
  EXPECT_EQ(output_names(), Names{"model.safetensors"});
}

TEST_F(CheckpointLayouts, AnIndexThatListsModelSafetensorsAmongItsShards) {
  save();
  put("model.safetensors.index.json",
      R"({"weight_map": {"a.weight": "model.safetensors", "mtp": "model-mtp.safetensors"}})");
  expect_refused({"model-mtp.safetensors is missing"});
  expected_["mtp"] = random_.bytes("F32", {3});
  tools::write_tensors(input_ / "model-mtp.safetensors", {{"mtp", expected_["mtp"]}}, {});
  expect_converted();
}

TEST_F(CheckpointLayouts, OtherQuantizedWeightsAreLeftOutAndPlainOnesCopied) {
  save();
  tools::write_tensors(input_ / "draft.safetensors", tensors_, {});
  tools::write_tensors(input_ / "adapter.safetensors", {{"x", random_.bytes("F32", {3})}}, {});
  EXPECT_TRUE(contains(dequantize().err, "left out draft.safetensors"));
  EXPECT_EQ(output_names(), (Names{"adapter.safetensors", "model.safetensors"}));
}

TEST_F(CheckpointLayouts, Gpt2sConv1dWeightsAreTransposedBack) {
  const std::string name = "h.0.attn.c_attn.weight";
  add_four_bit(name, {96, 32});
  save();
  put("config.json", R"({"model_type": "gpt_bigcode"})");
  expect_converted();
  const tools::Tensor linear = expected_[name];
  expected_[name].shape = {32, 96};
  for (int i = 0; i < 96 * 32; ++i) {
    expected_[name].as<uint16_t>()[i % 32 * 96 + i / 32] = linear.as<uint16_t>()[i];
  }
  put("config.json", R"({"model_type": "gpt2"})");
  expect_converted();
}

TEST_F(CheckpointLayouts, LayersOfSeveralPiecesAndOfNone) {
  add_four_bit("large.weight", {4099, 1025}, {.nested_block_size = 256});
  add_four_bit("empty.weight", {0, 64});
  const tools::Case rows = tools::make_lut_case(
      random_, {.table = "int8", .dtype = "f16", .count = 1400 * 3001, .block_size = 3001});
  tensors_["c.weight"] = rows.tensor("codes");
  tensors_["c.SCB"] = rows.tensor("absmax");
  expected_["c.weight"] = lut_model(rows).at("out");
  tensors_["c.weight"].shape = expected_["c.weight"].shape = {1400, 3001};
  save();
  expect_converted();
}

}  // namespace
}  // namespace isobit::test
