// The LUT family in double precision, from docs/operators/lut.md.
#pragma once

#include "harness/case.h"

namespace isobit::test {

tools::Tensors lut_model(const tools::Case& given);
tools::Tensors ggml_model(const tools::Case& given);
tools::Tensors mxfp4_model(const tools::Case& given);
tools::Tensors nvfp4_model(const tools::Case& given);

}  // namespace isobit::test
