// Attention from docs/operators/attention.md. No code is shared with hip/.
#pragma once

#include <vector>

#include "harness/case.h"

namespace isobit::test {

// The written sequence, for a case with plain keys and no soft cap.
tools::Tensors attention_model(const tools::Case& given);

// Likewise for attention_append, without norms or turns.
tools::Tensors append_model(const tools::Case& given);

// The formula in doubles. A row is NaN if its query, or a key or value that it sees, is not finite.
std::vector<double> attention_in_f64(const tools::Case& given);

}  // namespace isobit::test
