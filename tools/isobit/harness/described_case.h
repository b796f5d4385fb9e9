// Random cases for an operator, from its description.
#pragma once

#include <string>
#include <string_view>

#include "harness/adapter.h"

namespace isobit::tools {

// `name` is "OPERATOR/ANYTHING". `settings` gives every attribute, extent and type, and names the
// optional inputs to include: "rows=3 dtype=bf16 eps=1e-6 bias". Float inputs are bell-shaped with
// some special values, and the others are any bits.
Recipe described_case(const std::string& name, const std::string& settings);

}  // namespace isobit::tools
