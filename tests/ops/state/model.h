// A step from its definition, on a copy of the whole cache. No code is shared with hip/.
#pragma once

#include "harness/case.h"

namespace isobit::test {

// The outputs of a case of either operator.
tools::Tensors state_model(const tools::Case& given);

}  // namespace isobit::test
