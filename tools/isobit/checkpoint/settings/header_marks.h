// What quantizers write into a safetensors file itself, where there may be no config.
#pragma once

#include <deque>
#include <string>

#include "checkpoint/settings/settings.h"

namespace isobit::tools {

// A key of the header's metadata that describes the quantized layers, and must not outlive them.
bool is_known_mark(const std::string& key);

// Adds the headers' configs to `configs`, and ComfyUI's marks to `settings`. Fails for any other
// entry that speaks of quantization.
void read_header_marks(Settings& settings, std::deque<QuantizationConfig>& configs);

// The format that ComfyUI's marks give a layer. Empty if they do not name it.
std::string comfy_format(const Settings& settings, const std::string& layer);

}  // namespace isobit::tools
