// From checked arguments to launches.
#pragma once

#include "isobit/mhc.h"

namespace isobit::mhc {

int64_t workspace_bytes(int64_t tokens, int streams, int64_t hidden);

void run_pre(const isobit_context& context, const isobit_mhc_pre_args& args, isobit_stream stream);
void run_post(const isobit_context& context, const isobit_mhc_post_args& args,
              isobit_stream stream);
void run_post_pre(const isobit_context& context, const isobit_mhc_post_pre_args& args,
                  isobit_stream stream);
void run_head(const isobit_context& context, const isobit_mhc_head_args& args,
              isobit_stream stream);

}  // namespace isobit::mhc
