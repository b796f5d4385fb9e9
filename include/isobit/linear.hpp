// C++ wrappers over linear.h. In each, `weight` takes the place of args.weight.
#pragma once

#include "isobit/core.hpp"
#include "isobit/linear.h"

namespace isobit {

inline int64_t linear_packed_bytes(isobit_linear_weight weight) {
  weight.struct_size = sizeof weight;
  int64_t bytes = 0;
  check(isobit_linear_packed_bytes(&weight, &bytes));
  return bytes;
}

inline void linear_pack(const Context& context, isobit_linear_weight weight,
                        isobit_linear_pack_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  isobit_gptq_weight gptq{};
  if (args.gptq != nullptr) {
    gptq = *args.gptq;
    gptq.struct_size = sizeof gptq;
    args.gptq = &gptq;
  }
  call(isobit_linear_pack, context, args, stream);
}

inline void linear_expand(const Context& context, isobit_linear_weight weight,
                          isobit_linear_expand_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  call(isobit_linear_expand, context, args, stream);
}

inline int64_t linear_rounded_bytes(isobit_linear_round_args args) {
  args.struct_size = sizeof args;
  int64_t bytes = 0;
  check(isobit_linear_rounded_bytes(&args, &bytes));
  return bytes;
}

inline void linear_round(const Context& context, const isobit_linear_round_args& args,
                         isobit_stream stream = nullptr) {
  call(isobit_linear_round, context, args, stream);
}

inline int64_t linear_workspace_bytes(isobit_linear_weight weight, isobit_linear_args args) {
  weight.struct_size = sizeof weight;
  args.struct_size = sizeof args;
  args.weight = &weight;
  int64_t bytes = 0;
  check(isobit_linear_workspace_bytes(&args, &bytes));
  return bytes;
}

// isobit_linear. The library has a namespace of the shorter name.
inline void linear_product(const Context& context, isobit_linear_weight weight,
                           isobit_linear_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  call(isobit_linear, context, args, stream);
}

inline void linear_finish(const Context& context, isobit_linear_weight weight,
                          isobit_linear_finish_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  call(isobit_linear_finish, context, args, stream);
}

}  // namespace isobit
