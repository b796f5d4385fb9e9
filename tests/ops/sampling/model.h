// The sampling family as docs/operators/sampling.md writes it, with a sort and 128-bit integers.
// No code is shared with hip/.
#pragma once

#include <array>
#include <cstdint>

#include "harness/case.h"

namespace isobit::test {

std::array<uint32_t, 4> philox_model(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key);

// Of any of the three operators.
tools::Tensors sampling_model(const tools::Case& given);

}  // namespace isobit::test
