// C++ wrappers over mhc.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/mhc.h"

namespace isobit {

inline int64_t mhc_workspace_bytes(int64_t tokens, int32_t streams, int64_t hidden) {
  int64_t bytes = 0;
  check(isobit_mhc_workspace_bytes(tokens, streams, hidden, &bytes));
  return bytes;
}

inline int64_t mhc_packed_bytes(int32_t rows, int32_t streams, int64_t hidden) {
  int64_t bytes = 0;
  check(isobit_mhc_packed_bytes(rows, streams, hidden, &bytes));
  return bytes;
}

inline void mhc_pack(const Context& context, const isobit_mhc_pack_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_mhc_pack, context, args, stream);
}

inline void mhc_pre(const Context& context, const isobit_mhc_pre_args& args,
                    isobit_stream stream = nullptr) {
  call(isobit_mhc_pre, context, args, stream);
}

inline void mhc_post(const Context& context, const isobit_mhc_post_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_mhc_post, context, args, stream);
}

inline void mhc_post_pre(const Context& context, isobit_mhc_post_args post, isobit_mhc_pre_args pre,
                         isobit_stream stream = nullptr) {
  post.struct_size = sizeof post;
  pre.struct_size = sizeof pre;
  call(isobit_mhc_post_pre, context, isobit_mhc_post_pre_args{0, &post, &pre}, stream);
}

inline void mhc_head(const Context& context, const isobit_mhc_head_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_mhc_head, context, args, stream);
}

}  // namespace isobit
