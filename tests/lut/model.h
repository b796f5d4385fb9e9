// lut_dequantize in double precision, from docs/operators/lut.md.
#pragma once

#include "harness/case.h"

namespace isobit::test {

tools::Tensors lut_model(const tools::Case& given);

}  // namespace isobit::test
