// The float formats in double precision, from their definitions. No code is shared with hip/.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "files/tensor.h"

namespace isobit::test {

// `type` is "F32", "F16" or "BF16".
double decode(const std::string& type, uint32_t bits);

// To nearest even, with the library's NaN.
uint32_t encode(const std::string& type, double value);

// One f32 rounding. A product of two f32 values is exact in a double, and rounding their sum,
// quotient or square root twice gives the same as rounding it once.
double round_f32(double value);

std::vector<double> values_of(const tools::Tensor& tensor);
tools::Tensor tensor_of(const std::string& type, const tools::Shape& shape,
                        const std::vector<double>& values);

}  // namespace isobit::test
