// What this build's GPU code was made for. These are functions, not config.h's macros, so that
// their users compile to the same objects for every vendor.
#pragma once

#include <string_view>

namespace isobit::platform {

// "nvidia", "amd" or "none".
std::string_view built_vendor();

std::string_view built_compiler();

// Each name is followed by a space.
std::string_view built_architectures();

}  // namespace isobit::platform
