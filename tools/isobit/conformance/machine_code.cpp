#include "conformance/machine_code.h"

#include <set>

#include "base/error.h"
#include "files/file.h"
#include "files/sha256.h"
#include "platform/build.h"
#include "runtime/operators.h"
#include "runtime/tuning/targets.h"
#include "runtime/tuning/tuning.h"

namespace isobit::tools {
namespace {

using Variant = std::pair<std::string_view, std::string_view>;  // With its operator first.

struct EntryPoint {
  std::vector<Variant> users;
  std::string launch;  // Its threads and shared bytes.
};

// From the mangled form of platform::entry<op::NAME, variant, threads, shared bytes, ...>. A shared
// kernel has a list of Use<op::NAME, a bit for each variant> in place of the operator.
EntryPoint entry_point(const std::string& symbol) {
  const size_t shared = symbol.find("ELm");
  const size_t threads = symbol.rfind("ELi", shared);
  if (symbol.find("5entryI") >= threads || shared == std::string::npos ||
      threads == std::string::npos) {
    return {};
  }
  EntryPoint entry{{}, symbol.substr(threads, symbol.find('E', shared + 1) - threads)};
  for (const OperatorInfo& op : operators()) {
    const std::string name = concat(op.name.size(), op.name, "EL");
    const size_t at = symbol.find(name);
    if (at >= threads) continue;
    const bool is_list = symbol[at + name.size()] == 'j';
    const uint64_t number = std::stoull(symbol.substr(at + name.size() + 1));
    for (size_t v = 0; v < op.variants.size(); ++v) {
      if (is_list ? v < 64 && (number >> v & 1) != 0 : v == number) {
        entry.users.emplace_back(op.name, op.variants[v].name);
      }
    }
  }
  return entry;
}

void add_rows(const Device& device, std::vector<TableRow>& rows) {
  const tuning::Tuning table(device);
  for (int index = 0; index < std::ssize(operators()); ++index) {
    const OperatorInfo& op = operators()[index];
    for (int c = 0; c < std::ssize(op.shape_classes); ++c) {
      rows.push_back({op.name, op.shape_classes[c], op.variants[table.variant(index, c)].name});
    }
  }
}

// With the rows for GPUs that run the same code in less shared memory.
std::vector<TableRow> built_in_table(const std::string& architecture) {
  Device device{.backend = ISOBIT_BACKEND_GPU, .architecture = architecture};
  std::vector<TableRow> rows;
  add_rows(device, rows);
  if (const auto smaller = tuning::target_for(architecture).fallback; !smaller.empty()) {
    device.shared_limit = tuning::target_for(smaller).shared_limit;
    add_rows(device, rows);
  }
  return rows;
}

std::map<std::string, MachineCode> read_own_code() {
  if (platform::built_architectures().empty()) return {};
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
  std::set<Variant> selected;
  for (const TableRow& row : table) selected.emplace(row.op, row.variant);
  for (const KernelDigest& kernel : kernels) {
    const EntryPoint entry = entry_point(kernel.symbol);
    for (const auto& [op, variant] : entry.users) {
      if (variant != "generic" && !selected.contains({op, variant})) continue;
      lines[op].insert(concat(variant, " ", entry.launch, " ", kernel.sha256));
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
