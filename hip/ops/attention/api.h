// From checked arguments to launches.
#pragma once

#include "isobit/attention.h"

namespace isobit::attention {

int64_t workspace_bytes(const isobit_attention_args& args);

void run_append(const isobit_context& context, const isobit_attention_append_args& args,
                isobit_stream stream);
void run_attention(const isobit_context& context, const isobit_attention_args& args,
                   isobit_stream stream);

}  // namespace isobit::attention
