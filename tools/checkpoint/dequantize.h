// Writes a plain copy of a quantized checkpoint.
#pragma once

#include <cstdint>
#include <functional>

#include "checkpoint/formats.h"
#include "isobit/core.hpp"

namespace isobit::tools {

struct DequantizeRequest {
  Path input;
  Path output;
  isobit_dtype dtype = 0;  // 0 gives each tensor the type that it had before quantizing.
  bool replace = false;
  FormatOptions formats;
  std::function<void(int64_t done, int64_t total)> progress;  // In bytes written. Optional.
};

struct DequantizeSummary {
  int64_t converted = 0;
  int64_t copied = 0;
  int64_t bytes = 0;
};

// The output appears whole or not at all.
DequantizeSummary dequantize_checkpoint(const Context& context, const DequantizeRequest& request);

}  // namespace isobit::tools
