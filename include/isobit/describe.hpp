// C++ wrappers over describe.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/describe.h"

namespace isobit {

// If not, isobit_last_error says why. Structs that `args` points to need their struct_size.
template <class Args>
bool supports(const Context& context, const char* name, Args args) {
  args.struct_size = sizeof args;
  return isobit_supports(context.get(), name, &args) == ISOBIT_OK;
}

}  // namespace isobit
