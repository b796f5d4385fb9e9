// C++ wrappers over matmul.h. In each, `weight` takes the place of args.weight.
#pragma once

#include "isobit/core.hpp"
#include "isobit/matmul.h"

namespace isobit {

inline int64_t matmul_packed_bytes(isobit_matmul_weight weight) {
  weight.struct_size = sizeof weight;
  int64_t bytes = 0;
  check(isobit_matmul_packed_bytes(&weight, &bytes));
  return bytes;
}

inline void matmul_pack(const Context& context, isobit_matmul_weight weight,
                        isobit_matmul_pack_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  isobit_gptq_weight gptq{};
  if (args.gptq != nullptr) {
    gptq = *args.gptq;
    gptq.struct_size = sizeof gptq;
    args.gptq = &gptq;
  }
  call(isobit_matmul_pack, context, args, stream);
}

inline int64_t lut_matmul_workspace_bytes(isobit_matmul_weight weight,
                                          isobit_lut_matmul_args args) {
  weight.struct_size = sizeof weight;
  args.struct_size = sizeof args;
  args.weight = &weight;
  int64_t bytes = 0;
  check(isobit_lut_matmul_workspace_bytes(&args, &bytes));
  return bytes;
}

inline void lut_matmul(const Context& context, isobit_matmul_weight weight,
                       isobit_lut_matmul_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  call(isobit_lut_matmul, context, args, stream);
}

inline void matmul_combine(const Context& context, const isobit_matmul_combine_args& args,
                           isobit_stream stream = nullptr) {
  call(isobit_matmul_combine, context, args, stream);
}

}  // namespace isobit
