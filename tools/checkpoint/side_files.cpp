#include "checkpoint/side_files.h"

#include <algorithm>

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

constexpr int kMaxFolderDepth = 32;

bool is_rewritten(const Checkpoint& checkpoint, const std::string& name) {
  return name == kConfigName || name == checkpoint.index_name() ||
         std::ranges::count(kQuantizationFiles, name) > 0 ||
         std::ranges::count(checkpoint.shards(), name, &Shard::name) > 0;
}

// A loader might take one of these in place of what we write.
bool is_other_weights(const std::string& name) {
  const bool safetensors =
      name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
  return (name.starts_with("model") && safetensors && name.find('/') == std::string::npos) ||
         (name.starts_with("pytorch_model") && name.find(".bin") != std::string::npos);
}

void drop_quantization(Json& section, isobit_dtype dtype) {
  for (auto item = section.begin(); item != section.end();) {
    const std::string key = lower_case(item.key());
    if (dtype != 0 && (key == "dtype" || key == "torch_dtype")) *item = torch_name(dtype);
    const bool drop =
        std::ranges::count(kQuantizationKeys, key) > 0 || key == "_pre_quantization_dtype";
    item = drop ? section.erase(item) : std::next(item);
  }
}

}  // namespace

SideFiles list_side_files(const Checkpoint& checkpoint, const Path& output) {
  SideFiles files;
  if (checkpoint.is_single_file()) return files;
  const Path& folder = checkpoint.folder();
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::recursive_directory_iterator(); ++entry) {
    const Path name = entry->path().lexically_relative(folder);
    const std::string last = name.filename();
    std::error_code absent;
    if (last == ".git" || last == ".cache" || last.starts_with(".isobit-partial-") ||
        fs::equivalent(entry->path(), output, absent)) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory()) {
      require(entry.depth() < kMaxFolderDepth, entry->path().string(), " is over ", kMaxFolderDepth,
              " folders deep; does a link lead in a circle?");
    } else if (is_other_weights(name) && !is_rewritten(checkpoint, name)) {
      files.left_out.push_back(name);
    } else if (!is_rewritten(checkpoint, name)) {
      File::open(entry->path());  // Finds a broken link before the long work.
      files.copied.push_back(name);
    }
  }
  return files;
}

std::string plain_config(Json config, isobit_dtype dtype) {
  drop_quantization(config, dtype);
  for (const auto& item : config.items()) {
    if (item.key().ends_with("_config") && item.value().is_object()) {
      drop_quantization(item.value(), dtype);
    }
  }
  if (dtype != 0 && !config.contains("torch_dtype")) config["dtype"] = torch_name(dtype);
  return dump_json(config);
}

}  // namespace isobit::tools
