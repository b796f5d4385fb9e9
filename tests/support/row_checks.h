// What the tests of operators on rows of floats share.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

// `words` are those of harness/written_case.h.
tools::Case case_of(const std::string& op, const std::string& words);

tools::Tensors on_cpu(const tools::Case& given);

// A tensor's values without the case's padding, or `count` times `otherwise` if it has no such one.
std::vector<double> input_values(const tools::Case& given, const std::string& name,
                                 size_t count = 0, double otherwise = 0);

// Whether each element is within its slack, and one rounding to its type, of the value wanted.
testing::AssertionResult is_near(const tools::Tensor& got, const std::vector<double>& wanted,
                                 const std::vector<double>& slack);

// The outputs of the case without its rounded form, and what linear_round makes of that y.
tools::Tensors unfused_outputs(const tools::Case& fused);

// Rows `first` to `first + count` of a tensor.
tools::Tensor rows_of(const tools::Tensor& tensor, int64_t first, int64_t count);

}  // namespace isobit::test
