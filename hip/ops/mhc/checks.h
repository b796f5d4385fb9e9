// From the caller's structs to checked problems. Without elements, pointers are not looked at.
#pragma once

#include "isobit/mhc.h"
#include "ops/mhc/problems.h"

namespace isobit::mhc {

// A larger batch runs in parts. That keeps grids within every vendor's limits and workspace offsets
// within 32 bits, and it bounds the workspace.
int64_t tokens_per_part(const Sizes& sizes);

int64_t workspace_bytes(const Sizes& sizes);

Sizes checked_sizes(isobit_dtype dtype, int32_t streams, int64_t tokens, int64_t hidden);

PostProblem checked(const isobit_mhc_post_args& args);
PreProblem checked(const isobit_mhc_pre_args& args);
PreProblem checked(const isobit_mhc_head_args& args);
PostPreProblem checked(const isobit_mhc_post_pre_args& args);

}  // namespace isobit::mhc
