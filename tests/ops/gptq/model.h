#pragma once

#include "harness/case.h"

namespace isobit::test {

// What gptq_dequantize must give for a case. No code is shared with hip/.
tools::Tensors gptq_model(const tools::Case& given);

}  // namespace isobit::test
