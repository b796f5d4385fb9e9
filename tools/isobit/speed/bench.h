// isobit bench.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::bench {

// Prints a table as it goes, and returns Google Benchmark's JSON. An empty `variant` leaves the
// choice to the tuning table.
std::string run_benchmarks(const Context& context, const std::vector<tools::Workload>& workloads,
                           const std::string& variant, std::ostream& table);

}  // namespace isobit::bench
