// lut_quantize in double precision, from its documentation. No code is shared with hip/.
#pragma once

#include "harness/case.h"

namespace isobit::test {

tools::Tensors quantize_model(const tools::Case& given);

// nested_offset alone.
double offset_model(const tools::Tensor& absmax);

}  // namespace isobit::test
