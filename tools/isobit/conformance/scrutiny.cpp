#include "conformance/scrutiny.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/stand_in_name.h"
#include "harness/adapter.h"

namespace isobit::tools {
namespace {

void require_one_kind_of_device(const Report& report) {
  const auto shows = [&](bool sign, std::string_view evidence, const auto&... what) {
    require(!sign || report.evidence == evidence, "its evidence is ", report.evidence, ", but ",
            what...);
  };
  const std::string& backend = report.backend;
  const std::string& device = report.device;
  shows(backend == "cpu", "cpu", "its back end is ", backend);
  shows(backend == "sim32" || backend == "sim64", "simulator", "its back end is ", backend);
  shows(device.starts_with("CPU ("), "cpu", "its device is ", device);
  shows(device.starts_with("simulator, "), "simulator", "its device is ", device);
  shows(!report.emulator.empty() || device.starts_with(stand_in::kNamePrefix), "emulator",
        "the device '", device, "' was emulated");
  const bool on_gpu = report.evidence == "hardware" || report.evidence == "emulator";
  require(on_gpu || backend != "gpu", "its evidence is ", report.evidence,
          ", but its back end is gpu");
  require(on_gpu || report.machine_code.empty(), "its evidence is ", report.evidence,
          ", but it names a GPU's machine code");
  require(report.evidence != "hardware" || report.driver != "none",
          "its evidence is hardware, but it had no driver");
}

void require_one_vendor(const Report& report) {
  if (report.backend != "gpu") return;
  const bool nvidia = report.architecture.starts_with("sm_") ||
                      report.device.starts_with("NVIDIA") || report.driver.starts_with("CUDA") ||
                      report.compiler.starts_with("nvcc");
  const bool amd = report.architecture.starts_with("gfx") || report.device.starts_with("AMD") ||
                   report.driver.starts_with("HIP") || report.compiler.starts_with("clang");
  require(!nvidia || !amd, "its device, architecture, driver and compiler are not of one vendor");
}

// The digest that this release has for the case, if the report has the same numerics revision.
std::string_view known_digest(const Report& report, const std::string& name) {
  const std::string op = operator_of(name);
  const int ours = revision_of(op);
  const auto revision = report.numerics_revisions.find(op);
  if (ours == 0 || revision == report.numerics_revisions.end() || revision->second != ours) {
    return {};
  }
  const std::span<const Digest> digests = adapter_for(op).digests;
  const auto found = std::ranges::find(digests, name, &Digest::name);
  return found == digests.end() ? std::string_view() : found->sha256;
}

bool is_sha256(const std::string& text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

void require_consistent(const Report& report) {
  require_one_kind_of_device(report);
  require_one_vendor(report);
  for (const auto& [name, result] : report.cases) {
    require(!report.skipped.contains(name), "case '", name, "' is both run and skipped");
    require(report.backend != "cpu" || result.variants.empty(), "case '", name,
            "' launched a kernel on the CPU");
  }
  for (const auto& entry : report.machine_code) {
    require(report.numerics_revisions.contains(entry.first), "it names the machine code of ",
            entry.first, ", which is not one of its operators");
  }
}

std::vector<std::string> gaps_in_evidence(const Report& report) {
  std::vector<std::string> gaps;
  const auto want = [&](bool holds, const auto&... otherwise) {
    if (!holds) gaps.push_back(concat(otherwise...));
  };
  const bool hardware = report.evidence == "hardware";
  want(hardware, "its evidence is ", report.evidence, ", not hardware");
  want(!hardware || report.backend == "gpu", "its back end is ", report.backend, ", not gpu");
  want(
      !hardware || report.architecture.starts_with("sm_") || report.architecture.starts_with("gfx"),
      "its architecture is ", report.architecture, ", not a GPU's");
  want(std::ssize(report.cases) == report.suite_size, "it ran ", report.cases.size(),
       " cases, and its suite has ", report.suite_size);

  std::map<std::string, bool> launched;
  for (const auto& [name, result] : report.cases) {
    launched[operator_of(name)] |= !result.variants.empty();
    const std::string_view known = known_digest(report, name);
    want(!result.failure.empty() ||
             (known.empty() ? is_sha256(result.digest) : result.digest == known),
         "case ", name, " records no failure, but its digest is wrong");
  }
  for (const auto& entry : report.numerics_revisions) {
    want(launched.contains(entry.first), "it has no case of ", entry.first);
  }
  for (const auto& [op, any] : launched) {
    want(report.numerics_revisions.contains(op), "it has no numerics revision for ", op);
    want(any || !hardware, "no case of ", op, " launched a kernel");
  }
  return gaps;
}

}  // namespace isobit::tools
