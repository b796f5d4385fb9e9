// Tells the files that an earlier command wrote from the user's own.
#pragma once

#include <string_view>
#include <vector>

#include "files/file.h"

namespace isobit::tools {

// In each output. It holds a version, and then one digest for each file that was written.
inline constexpr std::string_view kOutputRecordName = ".isobit-output";

// Adds the record to a finished output.
void record_output(const Path& folder);

// Whether `quantize` or `dequantize` made this folder, whatever was put there since.
bool is_earlier_output(const Path& folder);

// Fails if replacing `output` would lose a file that is neither as an earlier command wrote it, nor
// equal to one of `copied`, which are about to be copied from `input`.
void require_nothing_lost(const Path& output, const Path& input, const std::vector<Path>& copied);

}  // namespace isobit::tools
