// Inside the interpreter a failure is an exception, which ends the launch with its message.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace isobit::interpreter {

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(std::string_view reason,
                                                        std::string_view subject = {}) {
  throw std::runtime_error(std::string(reason).append(subject));
}

}  // namespace isobit::interpreter
