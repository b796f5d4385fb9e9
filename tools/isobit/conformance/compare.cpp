#include "conformance/compare.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <set>

#include "base/error.h"
#include "conformance/scrutiny.h"
#include "files/sha256.h"

namespace isobit::tools {
namespace {

using Reports = std::vector<NamedReport>;
using Row = std::vector<std::string>;

enum Verdict { kEqual, kDiffers, kFailed, kAlone, kNotRun, kVerdictCount };
constexpr const char* kVerdictWords[] = {"equal", "DIFFER", "FAILED", "only here", "not run"};

// What all the reports say of one case.
struct Tally {
  int runs = 0;
  std::set<std::string_view> digests;
};
using Tallies = std::map<std::string, Tally>;

Verdict judge(const Report& report, const std::string& name, const Tally& tally) {
  const auto own = report.cases.find(name);
  if (own == report.cases.end()) return kNotRun;
  if (tally.digests.size() > 1) return kDiffers;
  if (!own->second.failure.empty()) return kFailed;
  return tally.runs > 1 ? kEqual : kAlone;
}

// By operator.
std::map<std::string, Tallies> tally_cases(const Reports& reports) {
  std::map<std::string, Tallies> operators;
  for (const auto& [file, report] : reports) {
    for (const auto& entry : report.skipped) operators[operator_of(entry.first)][entry.first];
    for (const auto& [name, result] : report.cases) {
      Tally& tally = operators[operator_of(name)][name];
      ++tally.runs;
      tally.digests.insert(result.digest);
    }
  }
  for (const auto& [file, report] : reports) {
    const auto is_shared = [&](const auto& entry) {
      return operators[operator_of(entry.first)][entry.first].runs > 1;
    };
    require(std::ranges::any_of(report.cases, is_shared), file,
            " has no case in common with the other reports");
  }
  return operators;
}

void require_separate_runs(const Reports& reports) {
  std::map<std::string, std::string> seen;
  for (const auto& [file, report] : reports) {
    const bool named = !report.run_id.empty();
    const auto [first, is_new] =
        seen.emplace(named ? report.run_id : Sha256().add(to_json(report)).finish(), file);
    require(is_new, first->second, " and ", file, " are the same report, which shows nothing",
            named ? "" : "; if they are from two equal GPUs, make them again with this release");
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
  if (!strict) return found;
  if (not_run > 0) found.push_back(concat(not_run, " cases were not run"));
  for (std::string& gap : gaps_in_evidence(named.report)) found.push_back(std::move(gap));
  return found;
}

// Reports for one architecture are expected to come from one build.
void note_other_code(const Reports& reports, std::ostream& out) {
  std::map<std::string, const NamedReport*> first_for;
  for (const NamedReport& named : reports) {
    if (named.report.machine_code.empty()) continue;
    const NamedReport& first = *first_for.emplace(named.report.architecture, &named).first->second;
    if (named.report.machine_code == first.report.machine_code) continue;
    out << "note: " << named.file << " ran other machine code than " << first.file << '\n';
  }
}

}  // namespace

bool compare_reports(const Reports& reports, bool strict, std::ostream& out) {
  if (strict) require_separate_runs(reports);
  const std::map<std::string, Tallies> operators = tally_cases(reports);
  std::vector<Row> rows{{""}, {"evidence"}};
  for (const auto& [file, report] : reports) {
    rows[0].push_back(report.device);
    rows[1].push_back(report.evidence);
  }

  std::set<std::string> mismatches;
  std::vector<int> not_run(reports.size());
  for (const auto& [op, cases] : operators) {
    Row& row = rows.emplace_back(Row{op});
    for (size_t r = 0; r < reports.size(); ++r) {
      int counts[kVerdictCount] = {};
      for (const auto& [name, tally] : cases) {
        const Verdict verdict = judge(reports[r].report, name, tally);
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
  }
  note_other_code(reports, out);
  return agree;
}

}  // namespace isobit::tools
