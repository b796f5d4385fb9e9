// isobit tune.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::bench {

struct TuneResult {
  std::string file;  // The text of a tuning file.
  int rejected = 0;  // Times that a variant's bits differed from the generic kernel's.
};

// Times every compiled variant on each workload, and picks for each shape class the one with the
// lowest geometric mean. A variant that is rejected anywhere is chosen nowhere.
TuneResult tune(const Context& context, const std::vector<tools::Workload>& workloads,
                std::ostream& log);

}  // namespace isobit::bench
