// isobit bench and isobit tune.
#include "speed/timing.h"

#include <iostream>

#include "base/error.h"
#include "cli/commands.h"
#include "config.h"
#include "files/staged_output.h"
#include "runtime/tuning/file.h"
#include "speed/bench.h"
#include "speed/tune.h"

namespace isobit::cli {

int bench(const Target& target, const BenchOptions& options) {
  const Context context = open_context(target);
  const std::vector<tools::Workload> workloads = isobit::bench::select_workloads(
      context, options.filter,
      options.quick ? tools::Workload::kQuickTable : tools::Workload::kBench);
  if (options.list) {
    for (const tools::Workload& workload : workloads) std::cout << workload.recipe.name << '\n';
    return kSuccess;
  }
  const bool to_terminal = options.json == "-";
  const bool to_file = !to_terminal && !options.json.empty();
  if (to_file) tools::check_writable(options.json, {"a benchmark result", R"("isobit_version":)"});
  const std::string json = isobit::bench::run_benchmarks(context, workloads, options.variant,
                                                         to_terminal ? std::cerr : std::cout);
  if (to_terminal) std::cout << json;
  if (to_file) tools::write_file(options.json, json);
  return kSuccess;
}

int tune(const Target& target, const TuneOptions& options) {
  const Context context = open_context(target);
  const isobit_context_info info = context.info();
  require(info.backend == ISOBIT_BACKEND_GPU,
          "tune times kernel variants on a GPU, but the device is ", info.device_name);
  const std::string path =
      options.output.empty() ? concat(info.architecture, ".tuning") : options.output;
  tools::check_writable(path, {"a tuning file", tuning::kFileMagic, tuning::kFileMagic});
  if (ISOBIT_TUNING == 0) {
    std::cerr << "isobit: this build has only the variants that its table selects; "
                 "-DISOBIT_TUNING=ON builds them all\n";
  }
  const isobit::bench::TuneResult result = isobit::bench::tune(
      context, isobit::bench::select_workloads(context, options.filter, tools::Workload::kTune),
      std::cout);
  tools::write_file(path, result.file);
  std::cout << "wrote " << path << '\n';
  if (result.rejected == 0) return kSuccess;
  std::cout << result.rejected << " variants gave other bits and were left out\n";
  return kMismatch;
}

}  // namespace isobit::cli
