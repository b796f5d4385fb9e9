// A checkpoint on disk: its shards' headers and its config. No weights are read until asked for.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "files/json.h"
#include "files/safetensors.h"

namespace isobit::tools {

inline constexpr std::string_view kWeightsName = "model.safetensors";
inline constexpr std::string_view kIndexName = "model.safetensors.index.json";
inline constexpr std::string_view kConfigName = "config.json";

struct Shard {
  std::string name;  // Relative to the checkpoint's folder.
  File file;
  Metadata metadata;
};

struct SourceTensor : StoredTensor {
  std::string name;
  const Shard* shard = nullptr;

  // "FILE: tensor 'NAME'", to start an error with.
  [[nodiscard]] std::string place() const;

  // Fails with that place.
  template <class... Pieces>
  void require(bool condition, const Pieces&... pieces) const {
    if (!condition) fail(ISOBIT_INVALID_ARGUMENT, place(), ": ", pieces...);
  }

  // Fail unless it has this type, and this shape or this number of elements.
  void expect(std::string_view wanted_type, const Shape& wanted_shape) const;
  void expect_elements(std::string_view wanted_type, int64_t count) const;

  // The whole of a small tensor: at most 64 MiB.
  [[nodiscard]] Tensor load() const;
};

// Where a checkpoint says how it was quantized.
struct QuantizationConfig {
  std::string place;  // The file.
  Json values;
};

class Checkpoint {
 public:
  // A folder, a model's folder in the Hugging Face cache, or one safetensors file.
  explicit Checkpoint(const Path& path);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  // For one file, this is the folder that holds it, and perhaps its config.
  [[nodiscard]] const Path& folder() const { return folder_; }
  [[nodiscard]] bool is_single_file() const { return single_file_; }
  [[nodiscard]] const std::deque<Shard>& shards() const { return shards_; }
  [[nodiscard]] const std::map<std::string, SourceTensor>& tensors() const { return tensors_; }
  [[nodiscard]] const std::optional<Json>& config() const { return config_; }
  [[nodiscard]] const std::optional<Json>& index() const { return index_; }
  [[nodiscard]] const std::string& index_name() const { return index_name_; }

  // All that there are, the one that takes precedence first.
  [[nodiscard]] const std::deque<QuantizationConfig>& quantization_configs() const {
    return quantization_;
  }

  // The config's dtype, if it is one that we write.
  [[nodiscard]] isobit_dtype model_dtype(isobit_dtype otherwise) const;

  [[nodiscard]] const SourceTensor* find(const std::string& name) const;

  // A tensor that `owner` cannot be decoded without.
  [[nodiscard]] const SourceTensor& companion(const SourceTensor& owner,
                                              const std::string& name) const;

 private:
  void add_shard(const std::string& name);
  void open_indexed_shards();
  void open_folder();
  void read_configs();

  Path folder_;
  bool single_file_ = false;
  std::deque<Shard> shards_;
  std::map<std::string, SourceTensor> tensors_;
  std::optional<Json> config_;
  std::optional<Json> index_;
  std::string index_name_;
  std::deque<QuantizationConfig> quantization_;
};

// Files that hold nothing but a quantization config, in order of precedence.
inline constexpr std::string_view kQuantizationFiles[] = {
    "quantize_config.json", "quant_config.json", "hf_quant_config.json"};

// Keys of config.json, or of a submodel's section, that hold one. The last is MLX's.
inline constexpr const char* kQuantizationKeys[] = {"quantization_config", "compression_config",
                                                    "quantization"};

// Whether a member of config.json is such as text_config or llm_config.
bool is_submodel(const std::string& key, const Json& value);

// A member of a config under the first of its spellings that is present and not null, in either
// letter case. Null if there is none.
const Json* find_setting(const Json& config, std::initializer_list<std::string_view> spellings);

// The name without that ending, if it has it.
std::optional<std::string> without_suffix(const std::string& name, std::string_view suffix);

}  // namespace isobit::tools
