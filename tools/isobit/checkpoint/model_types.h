// What transformers 5 does to the layers of particular models as it loads them.
#pragma once

#include <string>
#include <vector>

#include "files/json.h"

namespace isobit::tools {

// Both hold shell patterns for the end of a layer's name.
struct LayerRules {
  // They are not linear layers, or the model reads their weights itself.
  std::vector<std::string> plain;
  // They get another name, or several, so the config cannot say that they were skipped.
  std::vector<std::string> renamed;
};

// For the config's model and its submodels. Fails for one that transformers cannot load quantized.
LayerRules layer_rules(const Json& config);

}  // namespace isobit::tools
