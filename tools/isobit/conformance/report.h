// A conformance report. docs/conformance.md describes its JSON.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "files/file.h"
#include "isobit/core.hpp"

namespace isobit::tools {

inline constexpr int kReportVersion = 2;

// The suite of the only release that wrote version 1, which does not state it.
inline constexpr int64_t kSuiteSizeOfVersion1 = 408;

struct CaseResult {
  std::string digest;  // As computed. If variants disagree, the first that is wrong.
  std::set<std::string> variants;
  std::string failure;  // Empty if it passed.

  bool operator==(const CaseResult&) const = default;
};

struct Report {
  std::string device;
  std::string architecture;
  std::string backend;
  std::string driver;
  std::string compiler;
  std::string library_version;
  std::string evidence;  // hardware, emulator, simulator or cpu.
  std::string emulator;  // Its name and version, where that is the evidence.
  // Random, so that equal GPUs give unequal reports. Version 1 has a source_hash instead.
  std::string run_id;
  std::string source_hash;
  int64_t suite_size = kSuiteSizeOfVersion1;  // Cases in the release that made the report.
  std::map<std::string, int> numerics_revisions;
  std::map<std::string, std::string> machine_code;  // By operator: see machine_code.h.
  std::map<std::string, CaseResult> cases;
  std::map<std::string, std::string> skipped;  // With the reason.
  std::vector<std::string> failures;           // Those that belong to no one case.

  [[nodiscard]] int failed_cases() const;
  bool operator==(const Report&) const = default;
};

// A report with no cases yet, about this build and the context's device.
Report start_report(const Context& context);

// This release's numerics revision of an operator or a model. 0 if it has none of that name.
int revision_of(std::string_view op);

// The part of a case's name before the slash.
std::string operator_of(const std::string& case_name);

std::string to_json(const Report& report);
// These read every version, and refuse a report that contradicts itself.
Report parse_report(std::string_view text);
Report read_report(const Path& path);

}  // namespace isobit::tools
