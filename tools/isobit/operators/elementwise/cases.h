// The conformance cases and workloads of `activation` and the small steps.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

std::vector<Recipe> elementwise_conformance_cases(const std::string& op);
std::vector<Workload> elementwise_workloads(const std::string& op);

}  // namespace isobit::tools
