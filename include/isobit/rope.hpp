// C++ wrappers over rope.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/rope.h"

namespace isobit {

inline void rope(const Context& context, const isobit_rope_args& args,
                 isobit_stream stream = nullptr) {
  call(isobit_rope, context, args, stream);
}

inline void rope_frequencies(isobit_rope_frequencies_args args) {
  args.struct_size = sizeof args;
  check(isobit_rope_frequencies(&args));
}

}  // namespace isobit
