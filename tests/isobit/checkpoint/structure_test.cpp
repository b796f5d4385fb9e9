// Layers whose plain form is more than their tensors decoded, and outputs of very many tensors.
#include "checkpoint/output_shards.h"
#include "isobit/checkpoint/fixture.h"
#include "support/backends.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Tensor;

// Of 16-bit elements.
Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  Tensor result = Tensor::make(matrix.type, {columns, rows});
  const uint16_t* from = matrix.as<uint16_t>().data();
  uint16_t* to = result.as<uint16_t>().data();
  for (int64_t i = 0; i < rows * columns; ++i) to[i % columns * rows + i / columns] = from[i];
  return result;
}

class CheckpointStructure : public CheckpointTest {
 protected:
  void set_model(const std::string& type) const {
    put("config.json", R"({"model_type": ")" + type + R"("})");
  }

  // Moves an expert's expected tensor onto the end of its stack.
  void stack(const std::string& name, const std::string& whole) {
    Tensor part = expected_.extract(name).mapped();
    if (part.shape.size() == 2) part = transposed(part);
    part.shape.insert(part.shape.begin(), 1);
    if (const auto [at, added] = expected_.try_emplace(whole, part); !added) {
      ++at->second.shape[0];
      at->second.bytes.insert(at->second.bytes.end(), part.bytes.begin(), part.bytes.end());
    }
  }
};

TEST_F(CheckpointStructure, Conv1dGoesByTheModelsType) {
  const std::string name = "h.0.attn.c_proj.weight";
  add_four_bit(name, {32, 32});
  save();
  EXPECT_TRUE(contains(dequantize().err, "no config gives the model_type"));
  set_model("qwen");
  expect_converted();
  set_model("new_gpt");
  expect_converted({"--assume-harmless", "model_type"});
  std::filesystem::remove_all(output_);
  expect_refused({name, "model_type 'new_gpt' is not known"});
  set_model("jais");
  expected_[name] = transposed(expected_[name]);
  expect_converted();
}

TEST_F(CheckpointStructure, ABiasShowsThatConv1dWasStoredAsItIs) {
  add_four_bit("h.0.attn.c_attn.weight", {32, 96});
  add_plain("h.0.attn.c_attn.bias", random_.normal("F16", {96}));
  add_four_bit("h.0.attn.c_proj.weight", {32, 32});
  save();
  set_model("jais");
  expect_converted();
  add_four_bit("h.0.mlp.c_fc.weight", {64, 32});
  add_plain("h.0.mlp.c_fc.bias", random_.normal("F16", {64}));
  save();
  for (const char* name : {"h.0.mlp.c_fc.weight", "h.0.attn.c_proj.weight"}) {
    expected_[name] = transposed(expected_[name]);
  }
  expect_converted();
}

TEST_F(CheckpointStructure, AMatrixOfSeveralBandsIsTransposed) {
  const int64_t rows = 3100;
  const int64_t columns = 4099;
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  tools::Stage stage(context);
  std::vector<uint32_t> result(rows * columns);
  std::vector<uint32_t> line(columns);
  const tools::Stage::Sink store = [&](int64_t offset, tools::Stage::Bytes piece) {
    std::memcpy(&result[offset / 4], piece.data(), piece.size());
  };
  stage.collect(4 * rows * columns, store, [&] {
    stage.emit_transposed({rows, columns}, 4, [&] {
      for (int64_t row = 0; row < rows; ++row) {
        uint32_t* values = line.data();
        for (int64_t column = 0; column < columns; ++column) values[column] = column * rows + row;
        stage.emit(values, 4 * columns);
      }
    });
  });
  const uint32_t* values = result.data();
  int64_t right = 0;
  for (int64_t i = 0; i < rows * columns; ++i) right += values[i] == i ? 1 : 0;
  EXPECT_EQ(right, rows * columns);
}

TEST_F(CheckpointStructure, GptOssExpertsAreStackedInNumericOrderPlainOnesToo) {
  for (int expert = 0; expert < 11; ++expert) {
    const std::string prefix = "mlp.experts.down_projs." + std::to_string(expert);
    if (expert == 4) {
      add_plain(prefix + ".weight", random_.normal("BF16", {24, 8}));
    } else {
      add_four_bit(prefix + ".weight", {24, 8}, {.dtype = "bf16"});
    }
    add_plain(prefix + ".bias", random_.normal("BF16", {24}));
    stack(prefix + ".weight", "mlp.experts.down_proj");
    stack(prefix + ".bias", "mlp.experts.down_proj_bias");
  }
  expected_["mlp.router.weight"] = tensors_["mlp.router.linear.weight"] =
      random_.normal("F32", {11, 24});
  save();
  expect_refused({"stacks its experts"});
  put("config.json", R"({"model_type": "gpt_oss", "num_local_experts": 12})");
  expect_refused({"the config has 12 experts"});
  set_model("gpt_oss");
  expect_converted({"--dtype", "bf16"});

  std::filesystem::remove_all(output_);
  std::erase_if(tensors_,
                [](const auto& named) { return named.first.find(".4.") != std::string::npos; });
  save();
  expect_refused({"expert 4 before it is missing"});
}

TEST_F(CheckpointStructure, OtherSplitsOfStackedExpertsAreRefused) {
  add_four_bit("feed_forward.experts.0.up_proj.weight", {8, 8});
  save();
  set_model("llama4");
  expect_refused({"experts.0.up_proj", "'llama4' stacks its experts"});
  set_model("mixtral");
  expect_converted();
}

TEST_F(CheckpointStructure, FusedLayersAreRefusedWhereThePlainModelHasNone) {
  add_four_bit("layers.0.self_attn.qkv_proj.weight", {8, 8});
  add_four_bit("layers.0.block_sparse_moe.input_linear.weight", {8, 8});
  save();
  set_model("llama");
  expect_refused({"qkv_proj", "has separate projections"});
  set_model("granitemoehybrid");
  expect_refused({"input_linear", "has a matrix for each expert"});
  set_model("phi3");
  expect_converted();
}

// Every nibble of a word is the same, so the model needs no order of packing.
TEST_F(CheckpointStructure, AwqsActivationScalesAreFoldedIntoTheNextLayer) {
  const Tensor codes = random_.integers("I32", {40, 1}, 0, 7);
  const Tensor scales = random_.normal("F16", {1, 8});
  const Tensor divisors = random_.normal("F16", {40});
  tensors_ = {{"ffn.down_proj.qweight", codes},
              {"ffn.down_proj.scales", scales},
              {"ffn.down_proj.qzeros", Tensor::of<int32_t>("I32", {1, 1}, {0x33333333})},
              {"ffn.act.scales", divisors}};
  for (int32_t& word : tensors_["ffn.down_proj.qweight"].as<int32_t>()) word *= 0x11111111;
  std::vector<double> values;
  for (const double scale : values_of(scales)) {
    for (int k = 0; k < 40; ++k) {
      values.push_back(round_f32((codes.as<int32_t>()[k] - 3) * scale / values_of(divisors)[k]));
    }
  }
  expected_ = {{"ffn.down_proj.weight", tensor_of("F16", {8, 40}, values)}};
  save();
  for (const char* backend : {"cpu", "sim64"}) expect_converted({"--backend", backend});

  std::filesystem::remove_all(output_);
  for (const char* name : {"other.act.scales", "ffn.gelu.scales"}) {
    tensors_[name] = divisors;
    save();
    expect_refused({name, "not supported"});
    tensors_.erase(name);
  }
}

TEST_F(CheckpointStructure, AShardWhoseHeaderWouldPassTheLimitIsSplit) {
  for (int i = 0; i < 30; ++i) add_plain("t\"" + std::to_string(i), random_.bytes("U8", {3}));
  save();
  const tools::Checkpoint checkpoint(input_);
  const tools::Rewrite nothing;
  const std::vector<tools::OutputShard> shards = plan_shards(checkpoint, nothing, 1000);
  ASSERT_EQ(shards.size(), 3);
  EXPECT_EQ(shards[0].name, "model-00001-of-00003.safetensors");
  const tools::Json index = tools::parse_json_object(index_text(checkpoint, shards));
  EXPECT_EQ(index["weight_map"].size(), 30);
  EXPECT_EQ(index["metadata"]["total_size"], 90);
  for (const tools::OutputShard& shard : shards) {
    tools::Header header = header_of(shard);
    EXPECT_LE(lay_out(header).size(), 1008);
    for (const auto& named : header.tensors)
      EXPECT_EQ(index["weight_map"][named.first], shard.name);
  }
}

TEST(Safetensors, TheWriterRefusesWhatTheReaderWould) {
  tools::Header header{{{"__metadata__", {"U8", {1}}}}};
  EXPECT_TRUE(contains(error_of([&] { lay_out(header); }), "cannot be named"));
  header = {{{"t", {"U8", tools::Shape(65, 1)}}}};
  EXPECT_TRUE(contains(error_of([&] { lay_out(header); }), "over 64 extents"));
}

}  // namespace
}  // namespace isobit::test
