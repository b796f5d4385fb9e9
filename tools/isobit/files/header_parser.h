// The JSON text of a safetensors header.
#pragma once

#include "files/safetensors.h"

namespace isobit::tools {

inline constexpr const char* kMetadataKey = "__metadata__";

// Checks that each tensor has the size of its shape, and lies within the data.
Header parse_header_text(std::string_view text, int64_t data_start, int64_t data_bytes);

}  // namespace isobit::tools
