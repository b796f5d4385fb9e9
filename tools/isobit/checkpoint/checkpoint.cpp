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
  Json index = read_json_object(folder / kIndexName);
  const Json& map = index["weight_map"];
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

[[noreturn]] void fail_without_weights(const Path& folder) {
  std::string advice;
  for (const Path& name : list_folder(folder)) {
    const std::string_view other = advice_on_other_format(name);
    // Trainers save their arguments and their state as pickles too.
    if (other.empty() ||
        is_listed(name.string(), "training_args* optimizer* scheduler* rng_state*"))
      continue;
    advice = concat("; ", name.string(), " is ", other);
    break;
  }
  fail(ISOBIT_INVALID_ARGUMENT, folder.string(), " holds no safetensors file", advice);
}

// Below the top, keys such as "quantization" may describe a model's own codebooks. The last of
// these is MLX's.
bool is_quantization_config(const std::string& key, const Json& value, bool at_top) {
  if (key == "quantization_config") return true;
  if (at_top && is_listed(key, "compression_config quantization")) return true;
  if (find_setting(value, {"quant_method", "quant_algo"}) != nullptr) return true;
  return is_listed(key, "*quant* compression_config") &&
         find_setting(value, {"bits", "checkpoint_format", "config_groups", "sparsity_config",
                              "group_size", "q_group_size", "load_in_4bit", "load_in_8bit"}) !=
             nullptr;
}

}  // namespace

std::string SourceTensor::place() const {
  return concat(shard->file.path().string(), ": tensor '", name, "'");
}

void SourceTensor::expect(std::string_view wanted_type, const Shape& wanted_shape) const {
  if (type == wanted_type && shape == wanted_shape) return;
  require_form(false, "its layer needs ", wanted_type, " ", to_string(wanted_shape));
}

void SourceTensor::expect_elements(std::string_view wanted_type, int64_t count) const {
  require_form(type == wanted_type && element_count(shape) == count, "its layer needs ", count,
               " elements of ", wanted_type);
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
  while (!header.tensors.empty()) {  // One at a time, so that no tensor is held twice.
    auto entry = header.tensors.extract(header.tensors.begin());
    SourceTensor tensor{std::move(entry.mapped()), entry.key(), &shard};
    const auto [at, added] = tensors_.try_emplace(std::move(entry.key()), std::move(tensor));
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
  if (names.empty()) fail_without_weights(folder_);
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
  index_->erase("weight_map");
}

void Checkpoint::read_configs() {
  for (const std::string_view name : kQuantizationFiles) {
    const Path path = folder_ / name;
    if (is_present(path)) quantization_.push_back({path, read_json_object(path)});
  }
  const Path path = folder_ / kConfigName;
  if (!is_present(path)) return;
  config_ = read_json_object(path);
  extract_configs(*config_, "");
}

// A section's own configs come before those of its parts.
void Checkpoint::extract_configs(Json& section, const std::string& path) {
  const auto first = std::ssize(quantization_);
  for (auto item = section.begin(); section.is_object() && item != section.end();) {
    const std::string key = lower_case(item.key());
    if (!is_quantization_config(key, *item, path.empty())) {
      ++item;
      continue;
    }
    const std::string place = folder_ / kConfigName;
    const bool usual = key == "quantization_config";
    if (item->is_object()) {
      quantization_.insert(usual ? quantization_.begin() + first : quantization_.end(),
                           {place, std::move(*item), path});
    } else if (usual && !item->empty() && *item != false) {
      fail(ISOBIT_INVALID_ARGUMENT, place, ": ", path, key, " is ", excerpt(*item),
           ", not an object");
    }
    item = section.erase(item);
  }
  for (const auto& item : section.items()) {
    if (item.value().is_structured()) extract_configs(item.value(), concat(path, item.key(), "."));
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

std::vector<const SourceTensor*> Checkpoint::starting_with(const std::string& prefix) const {
  std::vector<const SourceTensor*> found;
  for (auto at = tensors_.lower_bound(prefix);
       at != tensors_.end() && at->first.starts_with(prefix); ++at) {
    found.push_back(&at->second);
  }
  return found;
}

const SourceTensor& Checkpoint::companion(const SourceTensor& owner,
                                          const std::string& name) const {
  const SourceTensor* tensor = find(name);
  owner.require(tensor != nullptr, "its companion tensor '", name, "' is missing");
  return *tensor;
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

bool is_listed(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    std::string_view entry = list.substr(0, list.find(' '));
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
    const bool any_start = entry.starts_with('*');
    entry.remove_prefix(any_start ? 1 : 0);
    const bool any_end = entry.ends_with('*');
    entry.remove_suffix(any_end ? 1 : 0);
    if (any_start && any_end ? word.find(entry) != std::string_view::npos
        : any_start          ? word.ends_with(entry)
        : any_end            ? word.starts_with(entry)
                             : word == entry) {
      return true;
    }
  }
  return false;
}

std::optional<std::string> without_suffix(const std::string& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return {};
  return name.substr(0, name.size() - suffix.size());
}

}  // namespace isobit::tools
