// C++ wrappers over lut.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/lut.h"

namespace isobit {

inline void lut_dequantize(const Context& context, const isobit_lut_dequantize_args& args,
                           isobit_stream stream = nullptr) {
  call(isobit_lut_dequantize, context, args, stream);
}

}  // namespace isobit
