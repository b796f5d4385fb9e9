#pragma once

#include <string_view>

#include "base/error.h"

namespace isobit::tools {

// Runs `body`, and puts "place: " before the message of any Error that it throws.
template <class Body>
auto located(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.status(), place, ": ", error.what());
  }
}

}  // namespace isobit::tools
