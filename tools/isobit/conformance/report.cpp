#include "conformance/report.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "conformance/machine_code.h"
#include "conformance/stand_in_name.h"
#include "files/sha256.h"
#include "harness/execute.h"
#include "platform/build.h"
#include "runtime/context.h"
#include "runtime/operators.h"

namespace isobit::tools {
namespace {

#if defined(__clang__)
constexpr const char* kHostCompiler = "clang " __clang_version__;
#else
constexpr const char* kHostCompiler = "gcc " __VERSION__;
#endif

std::string random_id() {
  std::random_device random;
  return Sha256().add(concat(random(), " ", random(), " ", random())).finish().substr(0, 16);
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
  report.compiler = on_gpu ? platform::built_compiler() : kHostCompiler;
  report.library_version = isobit_version();
  report.run_id = random_id();
  report.suite_size = 0;
  report.evidence = device.backend == ISOBIT_BACKEND_CPU ? "cpu" : "simulator";
  if (on_gpu) set_gpu_evidence(report);
  if (on_gpu && built_machine_code().contains(device.architecture)) {
    report.machine_code = built_machine_code().at(device.architecture);
  }
  for (const Adapter& adapter : adapters()) {
    report.numerics_revisions[std::string(adapter.op)] = revision_of(adapter.op);
  }
  return report;
}

int revision_of(std::string_view op) {
  if (const int index = find_operator(op); index >= 0) return operators()[index].revision;
  const auto found = std::ranges::find(adapters(), op, &Adapter::op);
  return found == adapters().end() ? 0 : found->model_revision;
}

std::string operator_of(const std::string& case_name) {
  return case_name.substr(0, case_name.find('/'));
}

}  // namespace isobit::tools
