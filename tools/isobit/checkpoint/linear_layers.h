// Which weights of a plain checkpoint to quantize. A checkpoint does not say what kind of layer a
// matrix belongs to, so this goes by transformers' names.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

namespace isobit::tools {

struct LinearLayers {
  std::vector<const SourceTensor*> weights;
  // transformers expects every linear layer to be quantized, unless one of these matches its name.
  std::set<std::string> skipped_modules;
  bool has_experts = false;
};

// `skip` holds shell patterns for a layer's name, or for the end of it. Each must match a layer.
LinearLayers find_linear_layers(const Checkpoint& checkpoint, const std::vector<std::string>& skip);

}  // namespace isobit::tools
