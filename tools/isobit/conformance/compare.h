// Sets conformance reports side by side.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "conformance/report.h"

namespace isobit::tools {

struct NamedReport {
  std::string file;
  Report report;
};

// Prints a table of operators by device, and returns whether the reports agree. Fails if one of
// them has no case in common with any other, or with `strict`, if two are of one run.
bool compare_reports(const std::vector<NamedReport>& reports, bool strict, std::ostream& out);

}  // namespace isobit::tools
