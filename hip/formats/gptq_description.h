// Describes and checks a GPTQ or AWQ weight, for any call that takes one.
#pragma once

#include <string>

#include "base/description/layout.h"
#include "formats/gptq_weight.h"

namespace isobit::gptq {

void describe_weight(Layout& d);

// Says that a call reads only rows `first` to `end` - 1 of the weight whose fields start with
// `prefix`, so a caller need hold no others. With `planned` they may be in any group.
void uses_rows(Layout& d, const std::string& prefix, const std::string& first,
               const std::string& end, const std::string& planned = "0");

// Takes a weight that has passed its description's checks, checks its groups, and spells each thing
// in one way: `group_size` is positive unless there is a g_idx, and 3-bit weights are never
// V1_GPTQMODEL. A plan replaces g_idx.
Weight settled(Weight weight, const char* name, const isobit_gptq_plan* plan = nullptr);

}  // namespace isobit::gptq
