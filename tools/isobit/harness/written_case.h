// Cases that are written as one line of text.
#pragma once

#include <string>

#include "harness/adapter.h"

namespace isobit::tools {

// Words, which are drawn in their order:
//   eps=1e-5               an attribute
//   x:bf16:3x576           floats, bell-shaped round 0 with a deviation of about 1
//   x:f32:3x576:4:1000     with a deviation of 2^4, and a mean of 1000
//   ids:i64:5:-1:40        integers from -1 to 40
//   special                the float tensor before it gets zeros, subnormals, infinities and NaNs
//   special:500            about one in 500 of its values, and not one in 50
// `name` starts with the operator's and a slash.
Recipe written_case(const std::string& name, const std::string& words);

}  // namespace isobit::tools
