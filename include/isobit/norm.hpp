// C++ wrappers over norm.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/norm.h"

namespace isobit {

inline void rms_norm(const Context& context, const isobit_rms_norm_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_rms_norm, context, args, stream);
}

inline void layer_norm(const Context& context, const isobit_layer_norm_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_layer_norm, context, args, stream);
}

}  // namespace isobit
