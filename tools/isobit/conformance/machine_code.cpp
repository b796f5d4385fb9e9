#include "conformance/machine_code.h"

#include <optional>
#include <set>

#include "base/error.h"
#include "config.h"
#include "files/file.h"
#include "files/sha256.h"
#include "runtime/operators.h"
#include "runtime/tuning/tables.h"

namespace isobit::tools {
namespace {

struct EntryPoint {
  std::string_view op;
  std::string_view variant;
  std::string launch;  // Its threads and shared bytes.
};

// From the mangled form of platform::entry<op::NAME, variant, threads, shared bytes, ...>.
std::optional<EntryPoint> entry_point(const std::string& symbol) {
  for (const OperatorInfo& op : operators()) {
    const std::string start = concat("5entryINS_2op", op.name.size(), op.name, "ELi");
    const size_t at = symbol.find(start);
    if (at == std::string::npos) continue;
    const std::string arguments = symbol.substr(at + start.size());
    const size_t launch = arguments.find('E');
    const size_t end = arguments.find('E', arguments.find("ELm") + 1);
    return EntryPoint{op.name, op.variants.at(std::stoul(arguments)).name,
                      arguments.substr(launch, end - launch)};
  }
  return {};
}

std::vector<TableRow> built_in_table(std::string_view architecture) {
  const tuning::Table& table = tuning::table_for(architecture);
  std::vector<TableRow> rows;
  for (const tuning::Entry& entry : std::span(table.entries, table.size)) {
    rows.push_back({entry.op, entry.shape_class, entry.variant});
  }
  return rows;
}

std::map<std::string, MachineCode> read_own_code() {
  if (ISOBIT_HAS_GPU == 0) return {};
  std::map<std::string, std::vector<KernelDigest>> kernels;
  try {
    const File program = File::open("/proc/self/exe");
    for (const KernelDigest& kernel : kernel_digests(program.read_text(0, program.size()))) {
      kernels[kernel.architecture].push_back(kernel);
    }
  } catch (const Error&) {
    return {};  // Such a build can still be tested. Its reports are never fresh.
  }
  std::map<std::string, MachineCode> code;
  for (const auto& [architecture, own] : kernels) {
    code[architecture] = machine_code(own, built_in_table(architecture));
  }
  return code;
}

}  // namespace

MachineCode machine_code(const std::vector<KernelDigest>& kernels,
                         const std::vector<TableRow>& table) {
  // In sets, so that the order of rows, variants and files does not matter.
  std::map<std::string_view, std::set<std::string>> lines;
  std::set<std::pair<std::string_view, std::string_view>> selected;
  for (const TableRow& row : table) selected.emplace(row.op, row.variant);
  for (const KernelDigest& kernel : kernels) {
    const std::optional<EntryPoint> entry = entry_point(kernel.symbol);
    if (entry && (entry->variant == "generic" || selected.contains({entry->op, entry->variant}))) {
      lines[entry->op].insert(concat(entry->variant, " ", entry->launch, " ", kernel.sha256));
    }
  }
  for (const TableRow& row : table) {
    if (lines.contains(row.op)) lines[row.op].insert(concat(row.shape_class, " ", row.variant));
  }
  MachineCode code;
  for (const auto& [op, own] : lines) {
    Sha256 hash;
    for (const std::string& line : own) hash.add(line).add("\n");
    code.emplace(op, hash.finish());
  }
  return code;
}

const std::map<std::string, MachineCode>& built_machine_code() {
  static const std::map<std::string, MachineCode> code = read_own_code();
  return code;
}

}  // namespace isobit::tools
