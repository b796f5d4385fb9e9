// isobit conform and isobit compare.
#include <iostream>

#include "base/error.h"
#include "cli/commands.h"
#include "conformance/compare.h"
#include "conformance/suite.h"
#include "files/staged_output.h"
#include "harness/case_file.h"

namespace isobit::cli {
namespace {

void list_or_dump(const std::vector<tools::Recipe>& cases, const std::string& folder) {
  for (const tools::Recipe& recipe : cases) {
    if (folder.empty()) {
      std::cout << recipe.name << '\n';
      continue;
    }
    const tools::Path path = tools::Path(folder) / (recipe.name + ".safetensors");
    std::filesystem::create_directories(path.parent_path());
    tools::check_writable(path, {"a case file", "isobit_case_version"});
    tools::write_case(path, recipe.make());
    std::cout << path.string() << '\n';
  }
}

// report.json becomes report.1.json for GPU 1 of several.
tools::Path report_path(tools::Path path, const Target& target, size_t devices) {
  if (devices > 1) path.replace_extension("." + target.device + path.extension().string());
  return path;
}

int conform_device(const Target& target, const ConformOptions& options, const tools::Path& path) {
  const tools::Report report = tools::run_conformance(
      open_context(target), options.filter,
      options.no_guards ? tools::Guards::kOff : tools::Guards::kOn, std::cout, options.skips);
  if (!options.report.empty()) tools::write_file(path, tools::to_json(report));
  const int failed = report.failed_cases();
  std::cout << report.device << " (" << report.evidence
            << (report.emulator.empty() ? "" : ": " + report.emulator)
            << "): " << std::ssize(report.cases) - failed << " passed, "
            << failed + std::ssize(report.failures) << " failed"
            << (options.skips.empty() ? "" : concat(", ", report.skipped.size(), " skipped"))
            << '\n';
  return failed == 0 && report.failures.empty() ? kSuccess : kMismatch;
}

}  // namespace

int conform(const Target& target, const ConformOptions& options) {
  const std::vector<tools::Recipe> cases = tools::select_cases(options.filter);
  if (options.list || !options.dump.empty()) {
    list_or_dump(cases, options.dump);
    return kSuccess;
  }
  const std::vector<Target> targets = each_device(target);
  for (const Target& one : options.report.empty() ? std::vector<Target>() : targets) {
    tools::check_writable(report_path(options.report, one, targets.size()),
                          {"a conformance report", "isobit-conformance"});
  }
  int worst = kSuccess;
  for (const Target& one : targets) {
    try {
      worst = std::max(
          worst, conform_device(one, options, report_path(options.report, one, targets.size())));
    } catch (const Error& error) {
      if (targets.size() == 1) throw;
      // One broken GPU must not hide the others' results.
      std::cerr << "isobit: GPU " << one.device << ": " << error.what() << '\n';
      worst = kFailure;
    }
  }
  return worst;
}

int compare(const CompareOptions& options) {
  require(options.reports.size() >= 2, "compare needs at least two reports");
  std::vector<tools::NamedReport> reports;
  reports.reserve(options.reports.size());
  for (const std::string& file : options.reports)
    reports.push_back({file, tools::read_report(file)});
  return tools::compare_reports(reports, options.strict, std::cout) ? kSuccess : kMismatch;
}

}  // namespace isobit::cli
