// The build's architectures at compile time. Other code asks platform/build.h.
#pragma once

#include <string_view>

#include "config.h"

namespace isobit::platform {

// Whether `test` holds for an architecture that this build has code for.
template <class Test>
constexpr bool any_built_architecture(const Test& test) {
  // Each name in the list is followed by a space.
  for (std::string_view rest = ISOBIT_ARCHITECTURES; !rest.empty();
       rest.remove_prefix(rest.find(' ') + 1)) {
    if (test(rest.substr(0, rest.find(' ')))) return true;
  }
  return false;
}

}  // namespace isobit::platform
