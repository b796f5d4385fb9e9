// C++ wrappers over core.h: ownership, struct sizes, and errors as exceptions.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "isobit/core.h"

namespace isobit {

class ISOBIT_API Error : public std::runtime_error {
 public:
  Error(isobit_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] isobit_status status() const noexcept { return status_; }

 private:
  isobit_status status_;
};

inline void check(isobit_status status) {
  if (status != ISOBIT_OK) throw Error(status, isobit_last_error());
}

class Context {
 public:
  explicit Context(isobit_context_options options = {}) {
    options.struct_size = sizeof options;
    isobit_context* created = nullptr;
    check(isobit_context_create(&options, &created));
    handle_.reset(created);
  }

  // Takes ownership.
  explicit Context(isobit_context* handle) noexcept : handle_(handle) {}

  [[nodiscard]] const isobit_context* get() const noexcept { return handle_.get(); }

  [[nodiscard]] isobit_context_info info() const {
    isobit_context_info info{};
    info.struct_size = sizeof info;
    check(isobit_context_get_info(get(), &info));
    return info;
  }

 private:
  struct Destroy {
    void operator()(isobit_context* context) const noexcept { isobit_context_destroy(context); }
  };
  std::unique_ptr<isobit_context, Destroy> handle_;
};

// Calls an operator of the C API, filling in struct_size.
template <class Args>
void call(isobit_status (*function)(const isobit_context*, const Args*, isobit_stream),
          const Context& context, Args args, isobit_stream stream) {
  args.struct_size = sizeof args;
  check(function(context.get(), &args, stream));
}

}  // namespace isobit
