// C++ wrappers over elementwise.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/elementwise.h"

namespace isobit {

inline void activation(const Context& context, const isobit_activation_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_activation, context, args, stream);
}

inline void embedding(const Context& context, const isobit_embedding_args& args,
                      isobit_stream stream = nullptr) {
  call(isobit_embedding, context, args, stream);
}

inline void add(const Context& context, const isobit_add_args& args,
                isobit_stream stream = nullptr) {
  call(isobit_add, context, args, stream);
}

inline void multiply(const Context& context, const isobit_multiply_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_multiply, context, args, stream);
}

inline void soft_cap(const Context& context, const isobit_soft_cap_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_soft_cap, context, args, stream);
}

}  // namespace isobit
