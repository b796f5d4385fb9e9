// Everything in a checkpoint's folder but the weights.
#pragma once

#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

namespace isobit::tools {

struct SideFiles {
  std::vector<Path> copied;    // Relative to the folder.
  std::vector<Path> left_out;  // Earlier outputs, and other weights that may be quantized.
};

// None for a single file, whose neighbours may be anything.
SideFiles list_side_files(const Checkpoint& checkpoint);

// config.json for the plain model. A dtype of 0 keeps the config's own.
std::string plain_config(Json config, isobit_dtype dtype);

}  // namespace isobit::tools
