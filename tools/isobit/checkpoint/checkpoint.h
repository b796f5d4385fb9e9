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

  // Fails with that place, its type and shape, and what is wanted instead.
  template <class... Pieces>
  void require_form(bool condition, const Pieces&... wanted) const {
    if (condition) return;
    require(false, "its type and shape are ", type, " ", to_string(shape), ", but ", wanted...);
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
  std::string section;  // The submodel's path in config.json, with a final dot. Often empty.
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
  // config.json without its quantization configs, and the index without its weight_map.
  [[nodiscard]] const std::optional<Json>& config() const { return config_; }
  [[nodiscard]] const std::optional<Json>& index() const { return index_; }
  [[nodiscard]] const std::string& index_name() const { return index_name_; }

  // Those of kQuantizationFiles and of config.json at any depth, in order of precedence.
  [[nodiscard]] const std::deque<QuantizationConfig>& quantization_configs() const {
    return quantization_;
  }

  // The config's dtype, if it is one that we write.
  [[nodiscard]] isobit_dtype model_dtype(isobit_dtype otherwise) const;

  [[nodiscard]] const SourceTensor* find(const std::string& name) const;

  // The tensors whose names start so, in order.
  [[nodiscard]] std::vector<const SourceTensor*> starting_with(const std::string& prefix) const;

  // A tensor that `owner` cannot be decoded without.
  [[nodiscard]] const SourceTensor& companion(const SourceTensor& owner,
                                              const std::string& name) const;

 private:
  void add_shard(const std::string& name);
  void open_indexed_shards();
  void open_folder();
  void read_configs();
  void extract_configs(Json& section, const std::string& path);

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

// Some tools repeat the settings here. Loaders pass it over, so it may outlive the quantized
// layers.
inline constexpr std::string_view kRepeatedConfigName = "quantization_config.json";

// A member of a config under the first of its spellings that is present and not null, in either
// letter case. Null if there is none.
const Json* find_setting(const Json& config, std::initializer_list<std::string_view> spellings);

// Whether the word is among those of a list, which spaces separate. A listed word may start or end
// with a * that stands for any text.
bool is_listed(std::string_view word, std::string_view list);

// The name without that ending, if it has it.
std::optional<std::string> without_suffix(const std::string& name, std::string_view suffix);

}  // namespace isobit::tools
