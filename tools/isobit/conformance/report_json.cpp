// Reads reports of version 1 and 2, and writes version 2.
#include <array>

#include "base/error.h"
#include "conformance/report.h"
#include "conformance/scrutiny.h"
#include "files/json.h"
#include "files/located.h"

namespace isobit::tools {
namespace {

using Variants = std::set<std::string>;

constexpr const char* kFormat = "isobit-conformance";

// Version 2 names a set of variants once for many cases, so its size does not bound the memory.
constexpr size_t kMaxVariantBytes = 16'000'000;

struct TextField {
  const char* key;
  std::string Report::* value;
  bool optional = false;
};

constexpr auto kTextFields = std::to_array<TextField>({
    {"device", &Report::device},
    {"architecture", &Report::architecture},
    {"backend", &Report::backend},
    {"driver", &Report::driver},
    {"compiler", &Report::compiler},
    {"library_version", &Report::library_version},
    {"evidence", &Report::evidence},
    {"emulator", &Report::emulator, true},
    {"run_id", &Report::run_id, true},
    {"source_hash", &Report::source_hash, true},
});

std::string on_one_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Each member of an object or an array gets one line.
std::string in_lines(const Json& value) {
  if (!value.is_structured() || value.empty()) return on_one_line(value);
  std::string text;
  for (const auto& item : value.items()) {
    text +=
        concat(text.empty() ? "" : ",", "\n  ",
               value.is_object() ? on_one_line(item.key()) + ": " : "", on_one_line(item.value()));
  }
  return value.is_object() ? "{" + text + "\n }" : "[" + text + "\n ]";
}

size_t members_in(const Json& value) {
  size_t count = value.is_object() ? value.size() : 0;
  if (!value.is_structured()) return count;
  for (const Json& inner : value) count += members_in(inner);
  return count;
}

// The parser keeps only the last of two members with one name.
size_t members_written(std::string_view json) {
  size_t count = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size(); at += json[at] == '\\' ? 2 : 1) {
    if (json[at] == '"') quoted = !quoted;
    if (json[at] == ':' && !quoted) ++count;
  }
  return count;
}

// The member, or an empty value of the same kind when it is absent.
Json optional_member(const Json& object, const std::string& key, const Json& empty) {
  Json value = object.value(key, empty);
  require(value.type() == empty.type(), "'", key, "' is not an ", empty.type_name());
  return value;
}

std::map<std::string, std::string> texts_by_name(const Json& report, const std::string& key) {
  const Json object = optional_member(report, key, Json::object());
  std::map<std::string, std::string> texts;
  for (const auto& item : object.items()) texts[item.key()] = as_text(item.value(), item.key());
  return texts;
}

Variants parse_variants(const Json& names) {
  require(names.is_array(), "its variants are not an array");
  Variants variants;
  for (const Json& name : names) variants.insert(as_text(name, "a variant"));
  return variants;
}

CaseResult parse_case(const Json& entry, const Json& variant_sets) {
  CaseResult result;
  result.digest = as_text(member(entry, "digest"), "digest");
  if (entry.contains("failure")) result.failure = as_text(entry["failure"], "failure");
  require(!result.digest.empty() || !result.failure.empty(), "digest is empty");
  if (entry.contains("variant_set")) {
    const int64_t index = as_integer(entry["variant_set"], "variant_set");
    require(index >= 0 && index < std::ssize(variant_sets), "there is no variant_set ", index);
    result.variants = parse_variants(variant_sets[index]);
  } else if (entry.contains("variants")) {
    result.variants = parse_variants(entry["variants"]);
  }
  return result;
}

std::map<std::string, CaseResult> parse_cases(const Json& report) {
  const Json variant_sets = optional_member(report, "variant_sets", Json::array());
  for (const Json& names : variant_sets) {
    require(parse_variants(names).size() == names.size(), "a variant_set repeats a variant");
  }
  const Json entries = optional_member(report, "cases", Json::object());
  std::map<std::string, CaseResult> cases;
  size_t bytes = 0;
  for (const auto& item : entries.items()) {
    const CaseResult& result = cases[item.key()] = located(
        concat("case '", item.key(), "'"), [&] { return parse_case(item.value(), variant_sets); });
    for (const std::string& name : result.variants) bytes += name.size() + 8;
    require(bytes <= kMaxVariantBytes, "the cases' variants are over the limit of 16 MB");
  }
  return cases;
}

}  // namespace

std::string to_json(const Report& report) {
  std::map<Variants, size_t> numbers;
  Json variant_sets = Json::array();
  Json cases = Json::object();
  for (const auto& [name, result] : report.cases) {
    Json& entry = cases[name] = {{"digest", result.digest}};
    if (!result.failure.empty()) entry["failure"] = result.failure;
    if (result.variants.empty()) continue;
    const auto [number, is_new] = numbers.emplace(result.variants, numbers.size());
    if (is_new) variant_sets.push_back(result.variants);
    entry["variant_set"] = number->second;
  }

  std::string text;
  const auto add = [&](const char* key, const Json& value) {
    text += concat(text.empty() ? "{" : ",", "\n \"", key, "\": ", in_lines(value));
  };
  add("format", kFormat);
  add("format_version", kReportVersion);
  for (const TextField& field : kTextFields) {
    if (!field.optional || !(report.*field.value).empty()) add(field.key, report.*field.value);
  }
  add("suite_size", report.suite_size);
  add("numerics_revisions", report.numerics_revisions);
  add("machine_code", report.machine_code);
  add("failures", report.failures);
  add("skipped", report.skipped);
  add("variant_sets", variant_sets);
  add("cases", cases);
  return text + "\n}\n";
}

Report parse_report(std::string_view text) {
  const Json json = parse_json_object(text);
  require(json.contains("format_version") && json.contains("cases"),
          "this is not a conformance report: it lacks 'format_version' or 'cases'");
  require(!json.contains("format") || json["format"] == kFormat,
          "this is not a conformance report: its format is not ", kFormat);
  const int64_t version = as_integer(json["format_version"], "format_version");
  require(version >= 1 && version <= kReportVersion, "format_version is ", version,
          "; this release reads versions 1 to ", kReportVersion);
  require(members_in(json) == members_written(text), "the report repeats a case or another key");
  Report report;
  for (const auto& [key, value, optional] : kTextFields) {
    if (!optional || json.contains(key)) report.*value = as_text(member(json, key), key);
  }
  if (version > 1) report.suite_size = as_integer(member(json, "suite_size"), "suite_size");
  const Json revisions = optional_member(json, "numerics_revisions", Json::object());
  for (const auto& item : revisions.items()) {
    const int64_t revision = as_integer(item.value(), "a revision");
    require(revision >= 0 && revision <= INT32_MAX, "the revision ", revision, " is out of range");
    report.numerics_revisions[item.key()] = static_cast<int>(revision);
  }
  report.machine_code = texts_by_name(json, "machine_code");
  report.cases = parse_cases(json);
  report.skipped = texts_by_name(json, "skipped");
  for (const Json& failure : optional_member(json, "failures", Json::array())) {
    report.failures.push_back(as_text(failure, "a failure"));
  }
  located("the report contradicts itself", [&] { require_consistent(report); });
  return report;
}

Report read_report(const Path& path) {
  const std::string text = read_text(path);
  return located(path.string(), [&] { return parse_report(text); });
}

}  // namespace isobit::tools
