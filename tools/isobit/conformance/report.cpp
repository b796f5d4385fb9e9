#include "conformance/report.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "config.h"
#include "files/json.h"
#include "files/located.h"
#include "harness/execute.h"
#include "runtime/context.h"
#include "runtime/operators.h"
#include "stand_in/name.h"

namespace isobit::tools {
namespace {

#if defined(__clang__)
constexpr const char* kHostCompiler = "clang " __clang_version__;
#else
constexpr const char* kHostCompiler = "gcc " __VERSION__;
#endif

constexpr auto kTextFields = std::to_array<std::pair<const char*, std::string Report::*>>({
    {"device", &Report::device},
    {"architecture", &Report::architecture},
    {"backend", &Report::backend},
    {"driver", &Report::driver},
    {"compiler", &Report::compiler},
    {"library_version", &Report::library_version},
    {"source_hash", &Report::source_hash},
    {"evidence", &Report::evidence},
});

// The member, or an empty value of the same kind when it is absent.
Json optional_member(const Json& object, const std::string& key, const Json& empty) {
  Json value = object.value(key, empty);
  require(value.type() == empty.type(), "'", key, "' is not an ", empty.type_name());
  return value;
}

CaseResult parse_case(const Json& entry) {
  CaseResult result;
  result.digest = as_text(member(entry, "digest"), "digest");
  if (entry.contains("failure")) result.failure = as_text(entry["failure"], "failure");
  require(!result.digest.empty() || !result.failure.empty(), "digest is empty");
  for (const Json& variant : optional_member(entry, "variants", Json::array())) {
    result.variants.insert(as_text(variant, "a variant"));
  }
  return result;
}

// A GPU is hardware unless the stand-in runtime named it.
void set_gpu_evidence(Report& report) {
  report.evidence = "hardware";
  if (!report.device.starts_with(stand_in::kNamePrefix)) return;
  report.evidence = "emulator";
  const size_t split = report.device.find(stand_in::kBeforeExecutor);
  report.emulator = report.device.substr(split + stand_in::kBeforeExecutor.size());
  report.device.resize(split);
  report.driver = "none";
}

}  // namespace

int Report::failed_cases() const {
  return static_cast<int>(std::ranges::count_if(
      cases, [](const auto& named) { return !named.second.failure.empty(); }));
}

Report start_report(const Context& context) {
  const Device& device = context.get()->device;
  const bool on_gpu = device.backend == ISOBIT_BACKEND_GPU;
  Report report;
  report.device = device.name;
  report.architecture = device.architecture;
  report.backend = backend_name(device.backend);
  report.driver = on_gpu ? device.driver : "none";
  report.compiler = on_gpu ? ISOBIT_GPU_COMPILER : kHostCompiler;
  report.library_version = isobit_version();
  report.source_hash = kSourceHash;
  report.evidence = device.backend == ISOBIT_BACKEND_CPU ? "cpu" : "simulator";
  if (on_gpu) set_gpu_evidence(report);
  for (const OperatorInfo& info : operators()) {
    report.numerics_revisions[std::string(info.name)] = info.revision;
  }
  return report;
}

std::string to_json(const Report& report) {
  Json json = {{"format", "isobit-conformance"},
               {"format_version", kReportVersion},
               {"numerics_revisions", report.numerics_revisions},
               {"skipped", report.skipped},
               {"failures", report.failures},
               {"cases", Json::object()}};
  for (const auto& [key, field] : kTextFields) json[key] = report.*field;
  if (!report.emulator.empty()) json["emulator"] = report.emulator;
  for (const auto& [name, result] : report.cases) {
    Json& entry = json["cases"][name] = {{"digest", result.digest}, {"variants", result.variants}};
    if (!result.failure.empty()) entry["failure"] = result.failure;
  }
  return dump_json(json);
}

Report parse_report(std::string_view text) {
  const Json json = parse_json_object(text);
  require(json.contains("format_version") && json.contains("cases"),
          "this is not a conformance report: it lacks 'format_version' or 'cases'");
  const int64_t version = as_integer(json["format_version"], "format_version");
  require(version == kReportVersion, "format_version is ", version, "; this release reads version ",
          kReportVersion);
  Report report;
  for (const auto& [key, field] : kTextFields) report.*field = as_text(member(json, key), key);
  if (json.contains("emulator")) report.emulator = as_text(json["emulator"], "emulator");
  // An earlier release would call the stand-in runtime hardware.
  const bool emulated =
      json.contains("emulator") || report.device.starts_with(stand_in::kNamePrefix);
  require(!emulated || report.evidence == "emulator", "evidence is ", report.evidence,
          ", but the device '", report.device, "' was emulated");
  const Json cases = optional_member(json, "cases", Json::object());
  for (const auto& item : cases.items()) {
    report.cases[item.key()] =
        located(concat("case '", item.key(), "'"), [&] { return parse_case(item.value()); });
  }
  const Json revisions = optional_member(json, "numerics_revisions", Json::object());
  for (const auto& item : revisions.items()) {
    report.numerics_revisions[item.key()] =
        static_cast<int>(as_integer(item.value(), "a revision"));
  }
  const Json skipped = optional_member(json, "skipped", Json::object());
  for (const auto& item : skipped.items()) {
    report.skipped[item.key()] = as_text(item.value(), "a reason for skipping");
  }
  for (const Json& failure : optional_member(json, "failures", Json::array())) {
    report.failures.push_back(as_text(failure, "a failure"));
  }
  return report;
}

Report read_report(const Path& path) {
  const std::string text = read_text(path);
  return located(path.string(), [&] { return parse_report(text); });
}

}  // namespace isobit::tools
