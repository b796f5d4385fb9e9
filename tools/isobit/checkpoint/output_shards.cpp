#include "checkpoint/output_shards.h"

#include <algorithm>

#include "checkpoint/settings/header_marks.h"

namespace isobit::tools {
namespace {

using Entry = OutputShard::Entry;

template <class Visit>
void for_each_tensor(const Entry& entry, const Visit& visit) {
  if (entry.layer == nullptr) return visit(*entry.name, *entry.copied);
  for (const auto& [name, tensor] : entry.layer->tensors) visit(name, tensor);
}

std::map<const Shard*, std::vector<Entry>> entries_by_shard(const Checkpoint& checkpoint,
                                                            const Rewrite& rewrite) {
  std::map<const Shard*, std::vector<Entry>> entries;
  std::vector<const SourceTensor*> consumed = rewrite.dropped;
  for (const auto& [name, layer] : rewrite.layers) {
    entries[layer.sources[0]->shard].push_back({&name, &layer});
    consumed.insert(consumed.end(), layer.sources.begin(), layer.sources.end());
  }
  std::ranges::sort(consumed);
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (std::ranges::binary_search(consumed, &tensor)) continue;
    entries[tensor.shard].push_back({&name, nullptr, &tensor});
  }
  return entries;
}

// A layer's tensors stay together.
std::vector<OutputShard> split(const OutputShard& empty, const std::vector<Entry>& entries,
                               int64_t header_limit) {
  const int64_t room = header_limit - header_bytes_for(empty.metadata);
  std::vector<OutputShard> parts;
  int64_t used = 0;
  for (const Entry& entry : entries) {
    int64_t header_bytes = 0;
    int64_t data_bytes = 0;
    for_each_tensor(entry, [&](const std::string& name, const StoredTensor& tensor) {
      header_bytes += header_bytes_for(name, tensor);
      data_bytes += byte_count(tensor.type, tensor.shape);
    });
    require(header_bytes <= room, "the header of ", empty.name, " would pass the limit of 100 MB");
    if (parts.empty() || used + header_bytes > room) {
      parts.push_back(empty);
      used = 0;
    }
    used += header_bytes;
    parts.back().entries.push_back(entry);
    parts.back().data_bytes += data_bytes;
  }
  return parts;
}

// No part keeps the name: transformers would take a model.safetensors for the whole model.
void number_parts(std::vector<OutputShard>& parts) {
  const auto digits = [](size_t number) { return std::to_string(100000 + number).substr(1); };
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].name = concat(Path(parts[i].name).replace_extension().string(), "-", digits(i + 1),
                           "-of-", digits(parts.size()), ".safetensors");
  }
}

}  // namespace

std::vector<OutputShard> plan_shards(const Checkpoint& checkpoint, const Rewrite& rewrite,
                                     int64_t header_limit) {
  const auto entries = entries_by_shard(checkpoint, rewrite);
  require(!entries.empty(), checkpoint.shards()[0].file.path().string(), " holds no tensors");
  const bool indexed = checkpoint.index() || checkpoint.shards().size() > 1;
  std::vector<OutputShard> shards;
  for (const Shard& shard : checkpoint.shards()) {
    if (!entries.contains(&shard)) continue;
    OutputShard empty{indexed ? shard.name : std::string(kWeightsName), shard.metadata};
    std::erase_if(empty.metadata, [](const auto& entry) { return is_known_mark(entry.first); });
    empty.metadata.try_emplace("format", "pt");  // transformers refuses a file without it.
    std::vector<OutputShard> parts = split(empty, entries.at(&shard), header_limit);
    if (parts.size() > 1) number_parts(parts);
    std::ranges::move(parts, std::back_inserter(shards));
  }
  return shards;
}

Header header_of(const OutputShard& shard) {
  Header header{{}, shard.metadata};
  for (const Entry& entry : shard.entries) {
    for_each_tensor(entry, [&](const std::string& name, const StoredTensor& tensor) {
      header.tensors[name] = {tensor.type, tensor.shape};
    });
  }
  return header;
}

std::string index_text(const Checkpoint& checkpoint, const std::vector<OutputShard>& shards) {
  std::vector<std::pair<std::string_view, const OutputShard*>> places;
  int64_t total_size = 0;
  for (const OutputShard& shard : shards) {
    total_size += shard.data_bytes;
    for (const Entry& entry : shard.entries) {
      for_each_tensor(entry, [&](const std::string& name, const StoredTensor&) {
        places.emplace_back(name, &shard);
      });
    }
  }
  std::ranges::sort(places);
  Json index = checkpoint.index().value_or(Json::object());
  if (!index["metadata"].is_object()) index["metadata"] = Json::object();
  index["metadata"]["total_size"] = total_size;

  // The map is appended as text, which takes a third of the memory of its JSON values.
  std::string text = dump_json(index);
  text.erase(text.rfind('\n', text.size() - 2)).append(",\n  \"weight_map\": {");
  for (const auto& [name, shard] : places) {
    text += concat("\n    ", json_string(name), ": ", json_string(shard->name), ",");
  }
  text.replace(text.size() - 1, 1, "\n  }\n}\n");
  require(std::ssize(text) <= kMaxHeaderBytes, "the index of ", places.size(),
          " tensors would have ", text.size(), " bytes, over the limit of 100 MB");
  return text;
}

}  // namespace isobit::tools
