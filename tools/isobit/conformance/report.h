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

inline constexpr int kReportVersion = 1;

struct CaseResult {
  std::string digest;  // As computed. If variants disagree, the first that is wrong.
  std::set<std::string> variants;
  std::string failure;  // Empty if it passed.
};

struct Report {
  std::string device;
  std::string architecture;
  std::string backend;
  std::string driver;
  std::string compiler;
  std::string library_version;
  std::string source_hash;
  std::string evidence;  // hardware, emulator, simulator or cpu.
  std::string emulator;  // Its name and version, where that is the evidence.
  std::map<std::string, int> numerics_revisions;
  std::map<std::string, CaseResult> cases;
  std::map<std::string, std::string> skipped;  // With the reason.
  std::vector<std::string> failures;           // Those that belong to no one case.

  [[nodiscard]] int failed_cases() const;
};

// A report with no cases yet, about this build and the context's device.
Report start_report(const Context& context);

std::string to_json(const Report& report);
Report parse_report(std::string_view text);
Report read_report(const Path& path);

// SHA-256 over the sources that decide result bits. Generated at build time.
extern const char* const kSourceHash;

}  // namespace isobit::tools
