// With few multiprocessors, a small case gives a block several items, as a large one would.
#pragma once

#include <utility>

#include "base/arguments.h"
#include "harness/execute.h"
#include "runtime/context.h"

namespace isobit::tools {

// The call on a device that claims no more of them than the case's attribute "multiprocessors".
inline Invoke on_few_multiprocessors(const Case& given, Invoke invoke) {
  const int64_t most = given.integer("multiprocessors", 0);
  require_size(most, "attribute 'multiprocessors'");
  if (most == 0) return invoke;
  return [most, invoke = std::move(invoke)](const Context& context, isobit_stream stream) {
    Device device = context.get()->device;
    if (most >= device.multiprocessors) return invoke(context, stream);
    device.multiprocessors = static_cast<int>(most);
    invoke(with_device(context, device), stream);
  };
}

}  // namespace isobit::tools
