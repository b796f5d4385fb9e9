// Writes a copy of a checkpoint in which some layers have another form.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/stage.h"

namespace isobit::tools {

struct RewriteRequest {
  Path input;
  Path output;
  bool replace = false;
  // Told of what is doubtful but does not stop the work.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  std::function<void(int64_t done, int64_t total)> progress;  // In bytes written. Optional.
};

struct RewriteSummary {
  int64_t converted = 0;
  int64_t copied = 0;
  int64_t bytes = 0;
};

struct NewLayer {
  // They are left out of the output. The first one's shard gets the new tensors.
  std::vector<const SourceTensor*> sources;
  std::map<std::string, StoredTensor> tensors;  // Their types and shapes.
  // Writes all of them, where the header says. Another thread may be writing another layer.
  std::function<void(Stage&, const File&, const Header&)> write;
};

struct Rewrite {
  // By the name of the largest new tensor. The names of the others are not in the input.
  std::map<std::string, NewLayer> layers;
  std::vector<const SourceTensor*> dropped;  // Left out of the output, with nothing in their place.
  std::string config;                        // The new config.json, if there was one.
};

// `plan` refuses a faulty checkpoint before any long work. The output appears whole or not at all.
RewriteSummary rewrite_checkpoint(const Context& context, const RewriteRequest& request,
                                  const std::function<Rewrite(const Checkpoint&)>& plan);

}  // namespace isobit::tools
