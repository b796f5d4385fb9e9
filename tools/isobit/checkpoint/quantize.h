// Writes a bitsandbytes copy of a plain checkpoint.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "checkpoint/rewrite.h"
#include "isobit/lut.h"

namespace isobit::tools {

struct QuantizeSettings {
  isobit_lut_format format = ISOBIT_LUT_NF4;  // Or FP4.
  int64_t block_size = 64;
  bool nested = false;
  std::vector<std::string> skip;  // Shell patterns over layer names.
};

RewriteSummary quantize_checkpoint(const Context& context, const RewriteRequest& request,
                                   const QuantizeSettings& settings);

}  // namespace isobit::tools
