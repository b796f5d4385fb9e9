// From checked arguments to launches.
#pragma once

#include "isobit/mhc.h"

namespace isobit::mhc {

int64_t workspace_bytes(int64_t tokens, int streams, int64_t hidden);
int64_t packed_bytes(int rows, int streams, int64_t hidden);

template <class Args>
bool packs_fn(const Args& args) {
  return args.projection == ISOBIT_MHC_PROJECTION_GRID && args.packed_fn == nullptr;
}

void run_pack(const isobit_context& context, const isobit_mhc_pack_args& args,
              isobit_stream stream);
void run_pre(const isobit_context& context, const isobit_mhc_pre_args& args, isobit_stream stream);
void run_post(const isobit_context& context, const isobit_mhc_post_args& args,
              isobit_stream stream);
void run_post_pre(const isobit_context& context, const isobit_mhc_post_pre_args& args,
                  isobit_stream stream);
void run_head(const isobit_context& context, const isobit_mhc_head_args& args,
              isobit_stream stream);

}  // namespace isobit::mhc
