// C++ wrappers over sampling.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/sampling.h"

namespace isobit {

inline int64_t sampling_workspace_bytes(int64_t rows, int64_t vocabulary) {
  int64_t bytes = 0;
  check(isobit_sampling_workspace_bytes(rows, vocabulary, &bytes));
  return bytes;
}

inline void log_softmax(const Context& context, const isobit_log_softmax_args& args,
                        isobit_stream stream = nullptr) {
  call(isobit_log_softmax, context, args, stream);
}

inline void token_logprobs(const Context& context, const isobit_token_logprobs_args& args,
                           isobit_stream stream = nullptr) {
  call(isobit_token_logprobs, context, args, stream);
}

inline void sample(const Context& context, const isobit_sample_args& args,
                   isobit_stream stream = nullptr) {
  call(isobit_sample, context, args, stream);
}

}  // namespace isobit
