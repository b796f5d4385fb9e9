// Inside the stand-in a failure is an exception, which its entry points turn into HIP's code.
#pragma once

#include <hip/hip_runtime_api.h>

#include <sstream>
#include <stdexcept>

namespace isobit::stand_in {

struct Refusal : std::runtime_error {
  Refusal(hipError_t error, const std::string& reason) : std::runtime_error(reason), code(error) {}
  hipError_t code;
};

template <class... Pieces>
[[noreturn]] void refuse(hipError_t code, const Pieces&... pieces) {
  std::ostringstream reason;
  (reason << ... << pieces);
  throw Refusal(code, reason.str());
}

}  // namespace isobit::stand_in
