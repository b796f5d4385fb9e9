#include "conformance/compare.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <set>

#include "base/error.h"

namespace isobit::tools {
namespace {

using Reports = std::vector<NamedReport>;
using Row = std::vector<std::string>;

enum Verdict { kEqual, kDiffers, kFailed, kAlone, kNotRun, kVerdictCount };
constexpr const char* kVerdictWords[] = {"equal", "DIFFER", "FAILED", "only here", "not run"};

std::string operator_of(const std::string& name) { return name.substr(0, name.find('/')); }

Verdict judge(const Reports& reports, const Report& report, const std::string& name) {
  const auto own = report.cases.find(name);
  if (own == report.cases.end()) return kNotRun;
  Verdict verdict = kAlone;
  for (const NamedReport& other : reports) {
    const auto theirs = other.report.cases.find(name);
    if (&other.report == &report || theirs == other.report.cases.end()) continue;
    if (theirs->second.digest != own->second.digest) return kDiffers;
    verdict = kEqual;
  }
  return own->second.failure.empty() ? verdict : kFailed;
}

void require_common_cases(const Reports& reports) {
  for (const NamedReport& named : reports) {
    const auto shares_a_case = [&](const NamedReport& other) {
      return &other != &named && std::ranges::any_of(named.report.cases, [&](const auto& entry) {
        return other.report.cases.contains(entry.first);
      });
    };
    require(std::ranges::any_of(reports, shares_a_case), named.file,
            " has no case in common with the other reports");
  }
}

void print_table(const std::vector<Row>& rows, std::ostream& out) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      out << std::left << std::setw(static_cast<int>(widths[i] + 3)) << row[i];
    }
    out << row.back() << '\n';
  }
}

void print_difference(const Reports& reports, const std::string& name, std::ostream& out) {
  out << "MISMATCH " << name << '\n';
  for (const auto& [file, report] : reports) {
    if (!report.cases.contains(name)) continue;
    const CaseResult& result = report.cases.at(name);
    out << "  " << result.digest.substr(0, 16) << "  " << file;
    if (const auto found = report.numerics_revisions.find(operator_of(name));
        found != report.numerics_revisions.end()) {
      out << ", numerics revision " << found->second;
    }
    if (!result.failure.empty()) out << ", " << result.failure.substr(0, result.failure.find('\n'));
    out << '\n';
  }
}

// What is wrong with a report as a whole.
std::vector<std::string> objections(const NamedReport& named, int not_run, bool strict) {
  std::vector<std::string> found = named.report.failures;
  if (strict && not_run > 0) found.push_back(concat(not_run, " cases were not run"));
  if (strict && named.report.evidence != "hardware") {
    found.push_back(concat("its evidence is ", named.report.evidence, ", not hardware"));
  }
  return found;
}

}  // namespace

bool compare_reports(const Reports& reports, bool strict, std::ostream& out) {
  require_common_cases(reports);
  std::map<std::string, std::set<std::string>> names;
  std::vector<Row> rows{{""}, {"evidence"}};
  for (const auto& [file, report] : reports) {
    for (const auto& entry : report.cases) names[operator_of(entry.first)].insert(entry.first);
    for (const auto& entry : report.skipped) names[operator_of(entry.first)].insert(entry.first);
    rows[0].push_back(report.device);
    rows[1].push_back(report.evidence);
  }

  std::set<std::string> mismatches;
  std::vector<int> not_run(reports.size());
  for (const auto& [op, cases] : names) {
    Row& row = rows.emplace_back(Row{op});
    for (size_t r = 0; r < reports.size(); ++r) {
      int counts[kVerdictCount] = {};
      for (const std::string& name : cases) {
        const Verdict verdict = judge(reports, reports[r].report, name);
        ++counts[verdict];
        if (verdict == kDiffers || verdict == kFailed) mismatches.insert(name);
      }
      not_run[r] += counts[kNotRun];
      std::string& cell = row.emplace_back();
      for (int v = 0; v < kVerdictCount; ++v) {
        if (counts[v] > 0)
          cell += concat(cell.empty() ? "" : ", ", counts[v], " ", kVerdictWords[v]);
      }
    }
  }
  print_table(rows, out);

  for (const std::string& name : mismatches) print_difference(reports, name, out);
  bool agree = mismatches.empty();
  for (size_t r = 0; r < reports.size(); ++r) {
    for (const std::string& objection : objections(reports[r], not_run[r], strict)) {
      out << "FAIL " << reports[r].file << ": " << objection << '\n';
      agree = false;
    }
    if (reports[r].report.source_hash != reports[0].report.source_hash) {
      out << "note: " << reports[r].file << " is from other kernel sources than " << reports[0].file
          << '\n';
    }
  }
  return agree;
}

}  // namespace isobit::tools
