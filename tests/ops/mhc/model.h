// The mHC operators as docs/operators/mhc.md states them. No code is shared with hip/.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

// The documented sequence of f32 operations, and so the exact bits. A rounded form is
// linear_round's.
tools::Tensors mhc_model(const tools::Case& given);

// The mathematics in f64. Only what a later step reads, `out` and the norm's input, is rounded.
std::map<std::string, std::vector<double>> mhc_model_in_f64(const tools::Case& given);

}  // namespace isobit::test
