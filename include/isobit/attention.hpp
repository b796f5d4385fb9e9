// C++ wrappers over attention.h.
#pragma once

#include "isobit/attention.h"
#include "isobit/core.hpp"

namespace isobit {

inline void attention_append(const Context& context, const isobit_attention_append_args& args,
                             isobit_stream stream = nullptr) {
  call(isobit_attention_append, context, args, stream);
}

inline int64_t attention_workspace_bytes(isobit_attention_args args) {
  args.struct_size = sizeof args;
  int64_t bytes = 0;
  check(isobit_attention_workspace_bytes(&args, &bytes));
  return bytes;
}

// isobit_attention. The library has a namespace of that name.
inline void attend(const Context& context, const isobit_attention_args& args,
                   isobit_stream stream = nullptr) {
  call(isobit_attention, context, args, stream);
}

}  // namespace isobit
