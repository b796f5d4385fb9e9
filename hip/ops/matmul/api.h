// From checked arguments to launches.
#pragma once

#include "isobit/matmul.h"

namespace isobit::matmul {

// For the groups of a GPTQ source.
void check_pack(const isobit_context& context, const isobit_matmul_pack_args& args);

void run_pack(const isobit_context& context, const isobit_matmul_pack_args& args,
              isobit_stream stream);
void run_product(const isobit_context& context, const isobit_lut_matmul_args& args,
                 isobit_stream stream);
void run_combine(const isobit_context& context, const isobit_matmul_combine_args& args,
                 isobit_stream stream);

}  // namespace isobit::matmul
