// Checkpoints that must be refused, naming the file, the tensor and the cause.
#include "isobit/checkpoint/fixture.h"

namespace isobit::test {
namespace {
namespace fs = std::filesystem;

constexpr const char* kState = "a.weight.quant_state.bitsandbytes__nf4";

class CheckpointFaults : public CheckpointTest {
 protected:
  CheckpointFaults() { add_four_bit("a.weight", {16, 64}, {.nested_block_size = 256}); }

  void expect_header_refused(const std::string& header, const std::string& cause) const {
    put("model.safetensors", raw_safetensors(header, std::string(16, 'x')));
    expect_refused({"model.safetensors: ", cause});
  }

  void expect_entry_refused(const std::string& type, const std::string& shape,
                            const std::string& offsets, const std::string& cause) const {
    expect_header_refused(R"({"t":{"dtype":")" + type + R"(","shape":)" + shape +
                              R"(,"data_offsets":)" + offsets + "}}",
                          "tensor 't': " + cause);
  }

  void expect_state_refused(const std::string& key, const tools::Json& value,
                            const std::string& cause) {
    const tools::Tensor original = tensors_[kState];
    tools::Json state = tools::Json::parse(original.bytes);
    state[key] = value;
    tensors_[kState] = text_tensor(state.dump());
    save();
    expect_refused({"model.safetensors: tensor 'a.weight", cause});
    tensors_[kState] = original;
  }
};

TEST_F(CheckpointFaults, TruncatedFiles) {
  save();
  const std::string whole = tools::read_text(input_ / "model.safetensors");
  for (const size_t length : {size_t{0}, size_t{5}, size_t{60}, whole.size() - 1}) {
    put("model.safetensors", whole.substr(0, length));
    expect_refused({"model.safetensors: ", "truncated"});
  }
}

TEST_F(CheckpointFaults, FilesThatAreNotWeights) {
  expect_refused({"holds no safetensors file"});
  fs::create_symlink("gone", input_ / "model.safetensors");
  expect_refused({"model.safetensors: No such file"});
  put("model.safetensors", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n");
  expect_refused({"model.safetensors: ", "Git LFS pointer"});
  put("model.safetensors", std::string("\x01\xe1\xf5\x05\0\0\0\0{}", 10));
  expect_refused({"model.safetensors: ", "100000001 bytes, over the limit of 100 MB"});
}

TEST_F(CheckpointFaults, BadHeaders) {
  expect_entry_refused("U8", "[17]", "[0,17]", "data_offsets pass the end");
  expect_entry_refused("U8", "[4]", "[8,4]", "data_offsets [8, 4] are not in order");
  expect_entry_refused("F32", "[3]", "[0,16]", "shape [3] of F32 needs 12 bytes");
  expect_entry_refused("U8", "[-4]", "[0,4]", "shape [-4] has a negative extent");
  expect_entry_refused("U8", "[4294967296,4294967296]", "[0,0]",
                       "shape [4294967296, 4294967296] overflows");
  expect_entry_refused("U8", "[18446744073709551615]", "[0,0]", "an extent of shape overflows");
  expect_entry_refused("F9", "[4]", "[0,4]", "unknown dtype 'F9'");
  expect_entry_refused("U8", "[[4]]", "[0,4]", "shape has a list");
  expect_entry_refused("U8", "4", "[0,4]", "shape has 4");
  expect_entry_refused("U8", "[4.5]", "[0,4]", "an extent of shape is 4.5");
  expect_entry_refused("U8", "[4]", R"({"a":0})", "data_offsets has an object");
  expect_entry_refused("U8", "[4]", "[0,4,4]", "data_offsets is not a pair");
  expect_header_refused(R"({"t":{"x":{"dtype":"U8"},"shape":[]}})", "'t': 'dtype' is missing");
  expect_header_refused(R"({"t":[]})", "'t': its entry is not an object");
  expect_header_refused(R"({"__metadata__":{"a":1}})", "metadata 'a' is 1, not a string");
  expect_header_refused(R"({"__metadata__":null,"__metadata__":{}})", "repeats a key");
  expect_header_refused("[]", "the JSON is not an object");
  const std::string entry = R"({"dtype":"U8","shape":[8],"data_offsets":[0,8]})";
  expect_header_refused(R"({"t":)" + entry + R"(,"u":)" + entry + "}",
                        "tensors 't' and 'u' overlap");
  expect_header_refused(R"({"t":)" + entry + R"(,"t":)" + entry + "}", "repeats a key");
  expect_header_refused("{\"t\":" + std::string(100'000, '['), "nested past the limit of 64");
  expect_header_refused("{\"t\":", "invalid JSON");
}

TEST_F(CheckpointFaults, BadIndexes) {
  tools::write_tensors(input_ / "m-00001-of-00002.safetensors", tensors_, {});
  tools::write_tensors(scratch_ / "outside.safetensors", tensors_, {});
  expect_refused({"m-00001-of-00002.safetensors", "a shard is missing"});
  const auto expect_shard_refused = [&](const std::string& shard, const std::string& cause) {
    put("model.safetensors.index.json", tools::Json{{"weight_map", {{"b.weight", shard}}}}.dump());
    expect_refused({"index.json: tensor 'b.weight'", cause});
  };
  expect_shard_refused("m-00002-of-00002.safetensors", "m-00002-of-00002.safetensors is missing");
  expect_shard_refused("m-00001-of-00002.safetensors", "is missing from its shard");
  expect_shard_refused("../outside.safetensors", "leads out of the folder");
  expect_shard_refused(scratch_ / "outside.safetensors", "leads out of the folder");
}

TEST_F(CheckpointFaults, ATensorInTwoShards) {
  tools::write_tensors(input_ / "one.safetensors", tensors_, {});
  tools::write_tensors(input_ / "two.safetensors", tensors_, {});
  expect_refused({"one.safetensors: tensor 'a.weight'", "also in two.safetensors"});
}

TEST_F(CheckpointFaults, EachMissingCompanion) {
  for (const auto& [name, tensor] : tools::Tensors(tensors_)) {
    tensors_.erase(name);
    save();
    expect_refused({"model.safetensors: tensor 'a.weight",
                    name == kState ? "companion" : name + "' is missing"});
    tensors_[name] = tensor;
  }
}

TEST_F(CheckpointFaults, AQuantStateThatDisagreesWithItsTensors) {
  expect_state_refused("shape", {17, 64}, "needs 544");
  expect_state_refused("shape", {1LL << 40, 1LL << 40}, "overflows");
  expect_state_refused("blocksize", 128, "needs 8 elements of U8");
  expect_state_refused("blocksize", 0, "not a power of two");
  expect_state_refused("quant_type", "int3", "'int3' is not supported");
  expect_state_refused("nested_offset", "x", "nested_offset is not a finite number");
  expect_state_refused("unknown", 1, "the setting unknown (1) is not supported");
  tensors_["a.weight.quant_map"].as<float>()[3] = 0.5F;
  expect_state_refused("blocksize", 64, "entry 3 is not that of its quant_type's table");
}

TEST_F(CheckpointFaults, AnUnsupportedFormatIsNeverCopiedThrough) {
  for (const auto& [name, type] : {std::pair{"b.weight", "F8_E4M3"},
                                   {"b.weight", "I8"},
                                   {"b.weight", "U32"},
                                   {"b.weight_packed", "I32"},
                                   {"b.W_q", "U8"},
                                   {"b.weight.blocks", "U8"},
                                   {"b._weight_qdata", "I8"},
                                   {"b.trellis", "I16"}}) {
    tensors_[name] = random_.bytes(type, {4, 4});
    save();
    expect_refused({std::string("model.safetensors: tensor '") + name, "not supported"});
    tensors_.erase(name);
  }
  save();
  put("config.json", R"({"text_config": {"quantization_config": {"quant_method": "HQQ"}}})");
  expect_refused({"config.json: ", "'hqq' is not supported"});
}

TEST_F(CheckpointFaults, PackedBytesThatOnlyTheConfigGivesAway) {
  tensors_ = {{"a.weight", random_.bytes("BF16", {256, 1})}};
  save();
  put("config.json", R"({"llm_config": {"quantization_config": {"load_in_4bit": true}}})");
  expect_refused({"config.json says that the model is quantized"});
}

TEST_F(CheckpointFaults, BadConfigs) {
  save();
  put("config.json", "{\"a\": 1,}");
  expect_refused({"config.json: invalid JSON"});
  put("config.json", std::string(65, '[') + std::string(65, ']'));
  expect_refused({"config.json: JSON is nested past the limit"});
}

}  // namespace
}  // namespace isobit::test
