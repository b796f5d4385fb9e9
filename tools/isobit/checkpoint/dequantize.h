// Writes a plain copy of a quantized checkpoint.
#pragma once

#include "checkpoint/formats.h"
#include "checkpoint/rewrite.h"

namespace isobit::tools {

// A dtype of 0 gives each tensor the type that it had before quantizing. Zero points of 0 follow
// the config. `harmless` is as in FormatOptions.
RewriteSummary dequantize_checkpoint(const Context& context, const RewriteRequest& request,
                                     isobit_dtype dtype = 0, isobit_gptq_format gptq_zeros = 0,
                                     const std::vector<std::string>& harmless = {});

}  // namespace isobit::tools
