#include "checkpoint/checkpoint.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "files/located.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

// A broken link counts, so that it is reported and not passed over.
bool is_present(const Path& path) { return fs::exists(fs::symlink_status(path)); }

std::set<std::string> names_ending(const Path& folder, std::string_view suffix) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(suffix) && !name.starts_with('.')) names.insert(name);
  }
  return names;
}

// Judged by its text. Links may lead anywhere: the Hugging Face cache is made of them.
bool stays_inside(const std::string& name) {
  const Path path(name);
  return !name.empty() && path.is_relative() && name.find('\0') == std::string::npos &&
         std::ranges::find(path, Path("..")) == path.end();
}

// In the Hugging Face cache, refs/main names the snapshot that holds the files.
Path snapshot_of(const Path& folder) {
  const Path reference = folder / "refs" / "main";
  if (!fs::is_directory(folder / "snapshots") || !names_ending(folder, ".safetensors").empty())
    return folder;
  if (!is_present(reference)) {
    const std::set<std::string> snapshots = names_ending(folder / "snapshots", "");
    require(snapshots.size() == 1, folder.string(), " has no refs/main; name one of its snapshots");
    return folder / "snapshots" / *snapshots.begin();
  }
  std::string revision = read_text(reference);
  revision.erase(revision.find_last_not_of(" \r\n") + 1);
  require(stays_inside(revision) && fs::is_directory(folder / "snapshots" / revision),
          reference.string(), " does not name a folder in snapshots");
  return folder / "snapshots" / revision;
}

bool index_lists_weights_file(const Path& folder) {
  if (!is_present(folder / kIndexName)) return false;
  const Json map = read_json_object(folder / kIndexName).value("weight_map", Json());
  return std::find(map.begin(), map.end(), Json(kWeightsName)) != map.end();
}

// With no index, only names such as model-00002-of-00005.safetensors show that a shard is missing.
void check_numbering(const Path& folder, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    const size_t at = name.rfind("-of-");
    if (at == std::string::npos || at < 5) continue;
    const int64_t total = std::strtoll(name.c_str() + at + 4, nullptr, 10);
    const auto siblings = std::ranges::count_if(names, [&](const std::string& other) {
      return other.starts_with(name.substr(0, at - 5)) && other.ends_with(name.substr(at));
    });
    require(siblings >= total, (folder / name).string(), " is one of ", total, " shards, but only ",
            siblings, " are here: a shard is missing");
  }
}

}  // namespace

std::string SourceTensor::place() const {
  return concat(shard->file.path().string(), ": tensor '", name, "'");
}

void SourceTensor::expect(std::string_view wanted_type, const Shape& wanted_shape) const {
  require(type == wanted_type && shape == wanted_shape, "its type and shape are ", type, " ",
          to_string(shape), ", but its layer needs ", wanted_type, " ", to_string(wanted_shape));
}

void SourceTensor::expect_elements(std::string_view wanted_type, int64_t count) const {
  require(type == wanted_type && element_count(shape) == count, "its type and shape are ", type,
          " ", to_string(shape), ", but its layer needs ", count, " elements of ", wanted_type);
}

Tensor SourceTensor::load() const {
  require(bytes <= 64 << 20, "it has ", bytes,
          " bytes, which is too large for a tensor of its kind");
  Tensor tensor = Tensor::make(type, shape);
  shard->file.read(offset, tensor.bytes);
  return tensor;
}

Checkpoint::Checkpoint(const Path& path) : single_file_(!fs::is_directory(path)) {
  if (single_file_) {
    folder_ = path.parent_path();
    add_shard(path.filename());
  } else {
    folder_ = snapshot_of(path);
    open_folder();
  }
  read_configs();
}

void Checkpoint::add_shard(const std::string& name) {
  Shard& shard = shards_.emplace_back(Shard{name, File::open(folder_ / name)});
  Header header = read_header(shard.file);
  shard.metadata = std::move(header.metadata);
  for (const auto& [tensor_name, stored] : header.tensors) {
    const auto [at, added] =
        tensors_.try_emplace(tensor_name, SourceTensor{stored, tensor_name, &shard});
    at->second.require(added, "it is also in ", name);
  }
}

// As in transformers, model.safetensors comes before an index, unless it is one of its shards.
void Checkpoint::open_folder() {
  if (is_present(folder_ / kWeightsName) && !index_lists_weights_file(folder_)) {
    return add_shard(std::string(kWeightsName));
  }
  const std::set<std::string> indexes = names_ending(folder_, ".safetensors.index.json");
  if (!indexes.empty()) {
    index_name_ = indexes.size() == 1 ? *indexes.begin() : std::string(kIndexName);
    return open_indexed_shards();
  }
  const std::set<std::string> names = names_ending(folder_, ".safetensors");
  require(!names.empty(), folder_.string(), " holds no safetensors file");
  check_numbering(folder_, names);
  for (const std::string& name : names) add_shard(name);
}

void Checkpoint::open_indexed_shards() {
  const Path path = folder_ / index_name_;
  index_ = read_json_object(path);
  std::set<std::string> names;
  const Json& map = *located(path.string(), [&] { return &member(*index_, "weight_map"); });
  require(map.is_object() && !map.empty(), path.string(), ": weight_map lists no tensors");
  for (const auto& item : map.items()) {
    located(concat(path.string(), ": tensor '", item.key(), "'"), [&] {
      const std::string& name = as_text(item.value(), "its shard's name");
      require(stays_inside(name), "its shard '", name, "' leads out of the folder");
      if (names.insert(Path(name).lexically_normal()).second) {
        require(fs::exists(folder_ / name), "its shard ", name, " is missing");
      }
    });
  }
  for (const std::string& name : names) add_shard(name);
  for (const auto& item : map.items()) {
    require(tensors_.contains(item.key()), path.string(), ": tensor '", item.key(),
            "' is missing from its shard ", item.value().get_ref<const std::string&>());
  }
}

void Checkpoint::read_configs() {
  for (const std::string_view name : kQuantizationFiles) {
    const Path path = folder_ / name;
    if (is_present(path)) quantization_.push_back({path, read_json_object(path)});
  }
  const Path path = folder_ / kConfigName;
  if (!is_present(path)) return;
  config_ = read_json_object(path);
  std::vector<const Json*> sections{&*config_};
  for (const auto& item : config_->items()) {
    if (is_submodel(item.key(), item.value())) sections.push_back(&item.value());
  }
  for (const Json* section : sections) {
    for (const char* key : kQuantizationKeys) {
      const Json* values = find_setting(*section, {key});
      if (values != nullptr && values->is_object()) quantization_.push_back({path, *values});
    }
  }
}

isobit_dtype Checkpoint::model_dtype(isobit_dtype otherwise) const {
  const Json* name = config_ ? find_setting(*config_, {"dtype", "torch_dtype"}) : nullptr;
  const isobit_dtype dtype =
      name != nullptr && name->is_string() ? dtype_of_torch(name->get<std::string>()) : 0;
  return dtype == 0 ? otherwise : dtype;
}

const SourceTensor* Checkpoint::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

const SourceTensor& Checkpoint::companion(const SourceTensor& owner,
                                          const std::string& name) const {
  owner.require(tensors_.contains(name), "its companion tensor '", name, "' is missing");
  return tensors_.at(name);
}

bool is_submodel(const std::string& key, const Json& value) {
  const std::string name = lower_case(key);
  return value.is_object() && name.ends_with("_config") &&
         std::ranges::count(kQuantizationKeys, name) == 0;
}

const Json* find_setting(const Json& config, std::initializer_list<std::string_view> spellings) {
  if (!config.is_object()) return nullptr;
  for (const std::string_view spelling : spellings) {
    for (auto item = config.begin(); item != config.end(); ++item) {
      if (!item->is_null() && lower_case(item.key()) == spelling) return &*item;
    }
  }
  return nullptr;
}

std::optional<std::string> without_suffix(const std::string& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return {};
  return name.substr(0, name.size() - suffix.size());
}

}  // namespace isobit::tools
