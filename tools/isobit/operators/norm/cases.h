// The conformance cases and workloads of the norms.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

std::vector<Recipe> norm_conformance_cases(const std::string& op);
std::vector<Workload> norm_workloads(const std::string& op);

}  // namespace isobit::tools
