// From --backend and --device to a context.
#include <charconv>
#include <iostream>

#include "base/error.h"
#include "cli/commands.h"
#include "harness/execute.h"

namespace isobit::cli {

Context open_context(const Target& target) {
  isobit_context_options options{};
  while (tools::backend_name(options.backend) != target.backend) ++options.backend;
  const char* end = target.device.data() + target.device.size();
  const auto parsed = std::from_chars(target.device.data(), end, options.device);
  require(parsed.ec == std::errc{} && parsed.ptr == end, "--device is '", target.device,
          "'; it must be a GPU's index (or all, for conform)");
  options.cpu_threads = target.threads;
  if (!target.tuning_file.empty()) options.tuning_file = target.tuning_file.c_str();

  const Context context(options);
  const isobit_context_info info = context.info();
  if (options.backend == ISOBIT_BACKEND_AUTO) {
    std::cerr << "isobit: auto chose " << tools::backend_name(info.backend) << ": "
              << info.device_name << '\n';
  }
  std::cerr << info.tuning_warnings;
  return tools::with_seed(context, target.seed);
}

std::vector<Target> each_device(const Target& target) {
  if (target.device != "all") return {target};
  int32_t gpus = 0;
  if (target.backend == "auto" || target.backend == "gpu") check(isobit_gpu_count(&gpus));
  std::vector<Target> targets(std::max(gpus, 1), target);
  for (size_t i = 0; i < targets.size(); ++i) targets[i].device = std::to_string(i);
  return targets;
}

}  // namespace isobit::cli
