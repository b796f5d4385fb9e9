#include "checkpoint/rewrite.h"

#include <algorithm>
#include <set>

#include "checkpoint/earlier_output.h"
#include "checkpoint/side_files.h"
#include "files/located.h"
#include "files/staged_output.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

struct OutputShard {
  std::string name;
  Header header;
  std::string header_bytes;
};

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Replacing the output must never delete an input, even one that is reached through a link.
void check_apart(const Checkpoint& checkpoint, const SideFiles& side_files, const Path& output) {
  const Path replaced = fs::weakly_canonical(output);
  std::vector<Path> inputs = side_files.copied;
  for (const Shard& shard : checkpoint.shards()) inputs.emplace_back(shard.name);
  inputs.emplace_back(kConfigName);
  inputs.insert(inputs.end(), std::begin(kQuantizationFiles), std::end(kQuantizationFiles));
  require(checkpoint.is_single_file() || !fs::exists(fs::symlink_status(output)) ||
              !is_within(output, fs::canonical(checkpoint.folder())) || is_earlier_output(output),
          "the output ", output.string(), " would replace the input, or a part of it");
  for (const Path& name : inputs) {
    const Path input = fs::absolute(checkpoint.folder() / name);
    require(!is_within(fs::weakly_canonical(input), replaced) &&
                !is_within(fs::canonical(input.parent_path()), replaced),
            "the output ", output.string(), " would replace the input ", input.string());
  }
}

// Each tensor stays in its shard. A shard that held only companion tensors is dropped.
std::vector<OutputShard> plan_shards(const Checkpoint& checkpoint, const Rewrite& rewrite) {
  std::map<const Shard*, Header> headers;
  std::set<const SourceTensor*> consumed;
  for (const auto& [name, layer] : rewrite.layers) {
    headers[layer.sources[0]->shard].tensors.insert(layer.tensors.begin(), layer.tensors.end());
    consumed.insert(layer.sources.begin(), layer.sources.end());
  }
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (!consumed.contains(&tensor))
      headers[tensor.shard].tensors[name] = {tensor.type, tensor.shape};
  }
  require(!headers.empty(), checkpoint.shards()[0].file.path().string(), " holds no tensors");

  const bool indexed = checkpoint.index() || checkpoint.shards().size() > 1;
  std::vector<OutputShard> shards;
  for (const Shard& shard : checkpoint.shards()) {
    if (!headers.contains(&shard)) continue;
    OutputShard& output = shards.emplace_back(
        OutputShard{indexed ? shard.name : std::string(kWeightsName), std::move(headers[&shard])});
    output.header.metadata = shard.metadata;
    output.header.metadata.try_emplace("format", "pt");  // transformers refuses a file without it.
    output.header_bytes = lay_out(output.header);
  }
  return shards;
}

int64_t data_bytes(const std::vector<OutputShard>& shards) {
  int64_t total = 0;
  for (const OutputShard& shard : shards) {
    for (const auto& named : shard.header.tensors) total += named.second.bytes;
  }
  return total;
}

std::string index_text(const Checkpoint& checkpoint, const std::vector<OutputShard>& shards) {
  Json index = checkpoint.index().value_or(Json::object());
  if (!index["metadata"].is_object()) index["metadata"] = Json::object();
  index["metadata"]["total_size"] = data_bytes(shards);
  Json& map = index["weight_map"] = Json::object();
  for (const OutputShard& shard : shards) {
    for (const auto& named : shard.header.tensors) map[named.first] = shard.name;
  }
  return dump_json(index);
}

template <class Fill>
void create_file(const Path& path, const Fill& fill) {
  fs::create_directories(path.parent_path());
  File file = File::create(path);
  fill(file);
  file.close();
}

// Returns how many tensors it copied.
int64_t write_shard(const File& file, const OutputShard& shard, const Checkpoint& checkpoint,
                    const Rewrite& rewrite, Stage& stage) {
  file.write(0, shard.header_bytes);
  // In file order, so that the file grows with few holes.
  std::multimap<int64_t, std::string> order;
  for (const auto& [name, tensor] : shard.header.tensors) order.emplace(tensor.offset, name);
  int64_t copied = 0;
  for (const auto& [offset, name] : order) {
    if (const auto found = rewrite.layers.find(name); found != rewrite.layers.end()) {
      const NewLayer& layer = found->second;
      located(layer.sources[0]->place(), [&] { layer.write(stage, file, shard.header); });
    } else if (const SourceTensor* source = checkpoint.find(name)) {
      stage.copy_tensor(file, shard.header.tensors.at(name), *source);
      ++copied;
    }
  }
  return copied;
}

}  // namespace

RewriteSummary rewrite_checkpoint(const Context& context, const RewriteRequest& request,
                                  const std::function<Rewrite(const Checkpoint&)>& plan) {
  const Path output = resolve_destination(request.output);
  require_replaceable(output, request.replace);
  const Checkpoint checkpoint(request.input);
  const Rewrite rewrite = plan(checkpoint);
  const std::vector<OutputShard> shards = plan_shards(checkpoint, rewrite);
  const SideFiles side_files = list_side_files(checkpoint);
  check_apart(checkpoint, side_files, output);
  require_nothing_lost(output, checkpoint.folder(), side_files.copied);
  for (const Path& name : side_files.left_out) {
    request.warn(concat("left out ", name.string(), ", which holds other weights"));
  }

  RewriteSummary summary{std::ssize(rewrite.layers), 0, data_bytes(shards)};
  int64_t done = 0;
  Stage stage(context, [&](int64_t bytes) {
    if (request.progress) request.progress(done += bytes, summary.bytes);
  });
  fs::create_directories(output.parent_path());
  StagedOutput staged(output);
  for (const OutputShard& shard : shards) {
    create_file(staged.path() / shard.name, [&](const File& file) {
      summary.copied += write_shard(file, shard, checkpoint, rewrite, stage);
    });
  }
  const auto add_text = [&](std::string_view name, const std::string& text) {
    create_file(staged.path() / name, [&](const File& file) { file.write(0, text); });
  };
  if (shards.size() > 1 || shards[0].name != kWeightsName) {
    add_text(kIndexName, index_text(checkpoint, shards));
  }
  if (checkpoint.config()) add_text(kConfigName, rewrite.config);
  for (const Path& name : side_files.copied) {
    const File source = File::open(checkpoint.folder() / name);
    create_file(staged.path() / name,
                [&](const File& file) { file.copy_from(0, source, 0, source.size()); });
  }
  record_output(staged.path());
  // Again, since the user may have saved a file there during the long work.
  if (request.replace) require_nothing_lost(output, checkpoint.folder(), side_files.copied);
  staged.commit(request.replace);
  return summary;
}

}  // namespace isobit::tools
