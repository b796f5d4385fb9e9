// Names the code that an operator runs on an architecture, so that a report can say what it tested.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/kernel_digests.h"

namespace isobit::tools {

// A row of a built-in tuning table.
struct TableRow {
  std::string_view op;
  std::string_view shape_class;
  std::string_view variant;
};

// By operator, a SHA-256 of its rows and of the kernels of the variants that they select, and of
// its generic ones. Other variants are left out, so a build for tuning, or for more architectures,
// gives the same digests. The kernels and the table are of one architecture.
using MachineCode = std::map<std::string, std::string>;
MachineCode machine_code(const std::vector<KernelDigest>& kernels,
                         const std::vector<TableRow>& table);

// That of this program, by architecture. It needs no GPU. Empty if the code cannot be read.
const std::map<std::string, MachineCode>& built_machine_code();

}  // namespace isobit::tools
