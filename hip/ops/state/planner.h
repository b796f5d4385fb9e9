// Planning on the host.
#pragma once

#include <string>

#include "isobit/state.h"

namespace isobit::state {

struct PlanFault {
  int kind = -1;  // An ISOBIT_STATE_FAULT_*, or -1 for none.
  std::string message;
};

// The sizes in `args` have been checked. After a fault, nothing has been written.
PlanFault write_plan(const isobit_state_plan_args& args);

}  // namespace isobit::state
