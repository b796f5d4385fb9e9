#include "checkpoint/side_files.h"

#include <algorithm>

#include "checkpoint/earlier_output.h"
#include "checkpoint/formats.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

constexpr int kMaxFolderDepth = 32;

bool is_rewritten(const Checkpoint& checkpoint, const std::string& name) {
  return name == kConfigName || name == kRepeatedConfigName || name == checkpoint.index_name() ||
         std::ranges::count(kQuantizationFiles, name) > 0 ||
         std::ranges::count(checkpoint.shards(), name, &Shard::name) > 0;
}

// A loader might take one of these in place of what we write.
bool could_shadow_output(const std::string& name) {
  const bool safetensors =
      name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
  return (name.starts_with("model") && safetensors && name.find('/') == std::string::npos) ||
         (name.starts_with("pytorch_model") && name.find(".bin") != std::string::npos);
}

bool holds_quantized_tensors(const File& file) {
  if (file.path().extension() != ".safetensors") return false;
  try {
    return std::ranges::any_of(read_header(file).tensors, [](const auto& named) {
      return looks_quantized(named.first, named.second.type);
    });
  } catch (const Error&) {
    return false;  // The model does not use it, so it is one more file to copy.
  }
}

bool holds_a_shard(const Checkpoint& checkpoint, const Path& folder) {
  return std::ranges::any_of(checkpoint.shards(), [&](const Shard& shard) {
    return shard.name.starts_with(folder.string() + "/");
  });
}

// `folder` is relative to the checkpoint's.
void add_folder(const Checkpoint& checkpoint, const Path& folder, SideFiles& files) {
  require(std::ranges::distance(folder) <= kMaxFolderDepth, (checkpoint.folder() / folder).string(),
          " is over ", kMaxFolderDepth, " folders deep; does a link lead in a circle?");
  for (const Path& last : list_folder(checkpoint.folder() / folder)) {
    if (last == ".git" || last == ".cache" || last == kOutputRecordName ||
        last.string().starts_with(".isobit-partial-")) {
      continue;
    }
    const Path name = folder / last;
    const Path path = checkpoint.folder() / name;
    std::error_code reported_by_open;
    if (fs::is_directory(path, reported_by_open)) {
      // A link back to a checkpoint that is itself an output is a circle like any other.
      if (is_earlier_output(path) && !holds_a_shard(checkpoint, name) &&
          !fs::equivalent(path, checkpoint.folder())) {
        files.left_out.push_back(name);
      } else {
        add_folder(checkpoint, name, files);
      }
    } else if (!is_rewritten(checkpoint, name)) {
      const File file = File::open(path);  // Finds a broken link before the long work.
      (could_shadow_output(name) || holds_quantized_tensors(file) ? files.left_out : files.copied)
          .push_back(name);
    }
  }
}

// In the config, and in submodels such as text_config at any depth.
void set_dtype(Json& section, isobit_dtype dtype) {
  section.erase("_pre_quantization_dtype");
  for (const auto& item : section.items()) {
    const std::string key = lower_case(item.key());
    if (dtype != 0 && is_listed(key, "dtype torch_dtype")) item.value() = torch_name(dtype);
    if (item.value().is_object() && key.ends_with("_config")) set_dtype(item.value(), dtype);
  }
}

}  // namespace

SideFiles list_side_files(const Checkpoint& checkpoint) {
  SideFiles files;
  if (checkpoint.is_single_file()) return files;
  add_folder(checkpoint, {}, files);
  return files;
}

std::string plain_config(Json config, isobit_dtype dtype) {
  set_dtype(config, dtype);
  if (dtype != 0 && !config.contains("torch_dtype")) config["dtype"] = torch_name(dtype);
  return dump_json(config);
}

}  // namespace isobit::tools
