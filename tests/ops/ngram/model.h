// The n-gram operators from their definitions, in 128-bit integers. No code is shared with hip/.
#pragma once

#include "harness/case.h"

namespace isobit::test {

// The outputs of a case of any operator of the family.
tools::Tensors ngram_model(const tools::Case& given);

}  // namespace isobit::test
