// C++ wrappers over quantize.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/quantize.h"

namespace isobit {

inline int64_t lut_quantize_workspace_bytes(int64_t blocks) {
  int64_t bytes = 0;
  check(isobit_lut_quantize_workspace_bytes(blocks, &bytes));
  return bytes;
}

inline void lut_quantize(const Context& context, const isobit_lut_quantize_args& args,
                         isobit_stream stream = nullptr) {
  call(isobit_lut_quantize, context, args, stream);
}

inline void lut_nest_scales(const Context& context, const isobit_lut_nest_scales_args& args,
                            isobit_stream stream = nullptr) {
  call(isobit_lut_nest_scales, context, args, stream);
}

}  // namespace isobit
