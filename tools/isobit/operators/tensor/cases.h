// The conformance cases and workloads of the tensor steps.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

std::vector<Recipe> tensor_conformance_cases(const std::string& op);
std::vector<Workload> tensor_workloads(const std::string& op);

}  // namespace isobit::tools
