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

void dump(const std::vector<tools::Recipe>& cases, const tools::Path& folder) {
  const auto path_of = [&](const tools::Recipe& recipe) {
    return folder / (recipe.name + ".safetensors");
  };
  for (const tools::Recipe& recipe : cases) {
    if (!std::filesystem::exists(path_of(recipe))) continue;
    tools::check_writable(path_of(recipe),
                          tools::tensor_file("a case file", R"("isobit_case_version")"));
  }
  for (const tools::Recipe& recipe : cases) {
    std::filesystem::create_directories(path_of(recipe).parent_path());
    tools::write_case(path_of(recipe), recipe.make());
    std::cout << path_of(recipe).string() << '\n';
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
  if (!options.report.empty() && report.backend == "gpu" && report.machine_code.empty()) {
    std::cerr << "isobit: the report does not name its machine code, which this build has "
                 "compressed or only as PTX\n";
  }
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
  if (!options.dump.empty()) {
    dump(cases, options.dump);
    return kSuccess;
  }
  if (options.list) {
    for (const tools::Recipe& recipe : cases) std::cout << recipe.name << '\n';
    return kSuccess;
  }
  const std::vector<Target> targets = each_device(target);
  for (const Target& one : options.report.empty() ? std::vector<Target>() : targets) {
    tools::check_writable(report_path(options.report, one, targets.size()),
                          {"a conformance report", R"("isobit-conformance")"});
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
