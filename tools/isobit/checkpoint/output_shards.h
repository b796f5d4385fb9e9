// Which file of the output gets each tensor.
#pragma once

#include <string>
#include <vector>

#include "checkpoint/rewrite.h"

namespace isobit::tools {

// It points into the checkpoint and the rewrite, so that only the header being written takes room.
struct OutputShard {
  // A new layer or a copied tensor.
  struct Entry {
    const std::string* name;
    const NewLayer* layer = nullptr;
    const SourceTensor* copied = nullptr;
  };

  std::string name;
  Metadata metadata;
  std::vector<Entry> entries;
  int64_t data_bytes = 0;
};

// Each tensor stays in its shard. A shard that held only companion tensors is dropped, and one
// whose header would pass the limit is split.
std::vector<OutputShard> plan_shards(const Checkpoint& checkpoint, const Rewrite& rewrite,
                                     int64_t header_limit = kMaxHeaderBytes);

// Not yet laid out.
Header header_of(const OutputShard& shard);

// Fails if it would be too large to read back.
std::string index_text(const Checkpoint& checkpoint, const std::vector<OutputShard>& shards);

}  // namespace isobit::tools
