// Runs the built-in cases and checks them against the built-in digests.
#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "conformance/report.h"
#include "harness/adapter.h"

namespace isobit::tools {

// Patterns over cases that are not to run, each with the reason that the report gives.
using Skips = std::vector<std::pair<std::string, std::string>>;

// Fails if the filter matches nothing.
std::vector<Recipe> select_cases(const std::string& filter);

// Each case runs with the table's choice and then under every compiled variant. Failures go to
// `log` as they are found. A variant that no case launches is one, even if `skips` is the cause.
Report run_conformance(const Context& context, const std::string& filter, Guards guards,
                       std::ostream& log, const Skips& skips = {});

}  // namespace isobit::tools
