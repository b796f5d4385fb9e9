// C++ wrappers over tensor.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/tensor.h"

namespace isobit {

inline void copy(const Context& context, const isobit_copy_args& args,
                 isobit_stream stream = nullptr) {
  call(isobit_copy, context, args, stream);
}

inline void gather_rows(const Context& context, const isobit_gather_rows_args& args,
                        isobit_stream stream = nullptr) {
  call(isobit_gather_rows, context, args, stream);
}

inline void scatter_rows(const Context& context, const isobit_scatter_rows_args& args,
                         isobit_stream stream = nullptr) {
  call(isobit_scatter_rows, context, args, stream);
}

inline void arithmetic(const Context& context, const isobit_arithmetic_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_arithmetic, context, args, stream);
}

inline void clamp(const Context& context, const isobit_clamp_args& args,
                  isobit_stream stream = nullptr) {
  call(isobit_clamp, context, args, stream);
}

inline void softmax(const Context& context, const isobit_softmax_args& args,
                    isobit_stream stream = nullptr) {
  call(isobit_softmax, context, args, stream);
}

inline void sum_rows(const Context& context, const isobit_sum_rows_args& args,
                     isobit_stream stream = nullptr) {
  call(isobit_sum_rows, context, args, stream);
}

inline void argsort(const Context& context, const isobit_argsort_args& args,
                    isobit_stream stream = nullptr) {
  call(isobit_argsort, context, args, stream);
}

}  // namespace isobit
