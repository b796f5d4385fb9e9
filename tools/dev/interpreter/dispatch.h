// One launch: starts each wave as the kernel's descriptor asks, and runs the blocks in turn.
#pragma once

#include "interpreter/code_object.h"
#include "stand_in/executor.h"

namespace isobit::interpreter {

void dispatch(CodeObject& code, const isobit_executor_launch& launch);

}  // namespace isobit::interpreter
