// C++ wrappers over routing.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/routing.h"

namespace isobit {

inline void route(const Context& context, const isobit_route_args& args,
                  isobit_stream stream = nullptr) {
  call(isobit_route, context, args, stream);
}

inline void expert_sum(const Context& context, const isobit_expert_sum_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_expert_sum, context, args, stream);
}

}  // namespace isobit
