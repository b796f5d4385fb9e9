// What an operator's launcher is given: the device, the stream and the variant that was chosen.
#pragma once

#include <string_view>
#include <vector>

#include "isobit/core.h"
#include "platform/device.h"

namespace isobit {

// One kernel launch, as conformance and the tuner observe it.
struct Launch {
  std::string_view op;
  std::string_view shape_class;
  std::string_view variant;
};

struct Call {
  const Device& device;
  isobit_stream stream;
  std::string_view shape_class;
  int variant;
  std::vector<Launch>* trace;  // Null outside the tools.
};

// The start of each entry in an operator's variant list.
struct VariantBase {
  std::string_view name;
  int shared_bytes = 0;           // An upper bound. GPUs with less do not get the variant.
  std::string_view only_on = {};  // The architecture whose instructions it needs, if any.
};

// Entry 0 of every variant list: it takes any arguments and is built for every GPU.
inline constexpr int kGeneric = 0;

// The simulator's build of an operator's launcher, in programs that link the simulator.
template <class Op>
inline void (*simulated_launcher)(const Call&, const typename Op::Problem&) = nullptr;

}  // namespace isobit
