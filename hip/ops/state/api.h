// What the recurrent-state family's descriptions share with its other functions.
#pragma once

#include "base/description/layout.h"
#include "isobit/state.h"

namespace isobit::state {

void describe_layer(Layout& d);

// For isobit_state_plan_write, which has neither a workspace nor faults.
void describe_host_plan(Layout& d);

void run_gather(const isobit_context& context, const isobit_state_gather_args& args,
                isobit_stream stream);

}  // namespace isobit::state
