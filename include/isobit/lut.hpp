// C++ wrappers over lut.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/lut.h"

namespace isobit {

inline void lut_dequantize(const Context& context, const isobit_lut_dequantize_args& args,
                           isobit_stream stream = nullptr) {
  call(isobit_lut_dequantize, context, args, stream);
}

inline void ggml_dequantize(const Context& context, const isobit_ggml_dequantize_args& args,
                            isobit_stream stream = nullptr) {
  call(isobit_ggml_dequantize, context, args, stream);
}

inline void mxfp4_dequantize(const Context& context, const isobit_mxfp4_dequantize_args& args,
                             isobit_stream stream = nullptr) {
  call(isobit_mxfp4_dequantize, context, args, stream);
}

inline void nvfp4_dequantize(const Context& context, const isobit_nvfp4_dequantize_args& args,
                             isobit_stream stream = nullptr) {
  call(isobit_nvfp4_dequantize, context, args, stream);
}

}  // namespace isobit
