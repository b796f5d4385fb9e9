// What one report says when it is read by itself.
#pragma once

#include <string>
#include <vector>

#include "conformance/report.h"

namespace isobit::tools {

// Fails if two of its statements cannot both be true.
void require_consistent(const Report& report);

// Why it does not show that the whole suite of its release ran on a GPU. Empty if it does.
std::vector<std::string> gaps_in_evidence(const Report& report);

}  // namespace isobit::tools
